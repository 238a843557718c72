"""What one source sends never changes what another gets, except as an earlier pass through the same place."""

import functools
import random
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from geoatf import Forecaster
from geoatf.conflicts.monitor import Monitor
from geoatf.simulator import START_S, simulate
from tests.support.sources import is_local, site

DURATION_S, BATCH_S = 900, 10
OFFSETS_S = [0, 30, -45, 600, -1200, 3 * 3600, -5 * 3600, -400 * 86_400, 90 * 86_400]
# The network's float32 sums depend a little on the size of its batch, and messages are rounded.
TOLERANCES = {"lat": 5e-5, "lon": 1e-4, "probability": 0.011, "loss_time": 0.2, "closest_time": 0.2}


def local():
    return list(simulate(30, DURATION_S, batch_s=BATCH_S, loss=0.7))


def far_off(number, chance):
    """A site's batches, each with the local batch after which it arrives."""
    speed, offset_s = chance.choice([0.5, 1, 1, 5, 20]), chance.choice(OFFSETS_S)
    aircraft = chance.choice([1, 2] if speed > 1 else [1, 5, 20])
    spoofed, length = chance.random() < 0.3, chance.choice([0.3, 1])
    batches = list(site(number, START_S + offset_s, length * speed * DURATION_S, aircraft=aircraft, spoofed=spoofed))
    burst = chance.choice([1, 1, 6, 60])
    turns = [int(index / speed) // burst * burst + burst - 1 for index in range(len(batches))]
    fault = chance.choice(["none", "none", "shuffled", "twice", "jumps", "wild"])
    if fault == "shuffled":
        chance.shuffle(batches)
    elif fault == "twice":
        batches = (2 * batches[: (len(batches) + 1) // 2])[: len(batches)]
    elif fault == "jumps":
        for first in chance.sample(range(len(batches)), 3):
            jump_ms = 1000 * chance.choice(OFFSETS_S)
            for batch in batches[first:]:
                batch["time_ms"] += jump_ms
    elif fault == "wild":
        for batch in batches[::3]:
            batch["time_ms"][::7] += 1000 * chance.choice(OFFSETS_S)
    return list(zip(turns, batches, strict=True))


def mixed(seed):
    """The local traffic among that of several other sites, in batches of any size."""
    chance = random.Random(seed)
    turns = list(enumerate(local()))
    for number in range(1, chance.randint(2, 6)):
        turns += far_off(number, chance)
    reports = np.concatenate([batch for _, batch in sorted(turns, key=lambda pair: pair[0])])
    cuts = sorted(chance.sample(range(len(reports)), chance.choice([10, 150])))
    return [reports[start:end] for start, end in pairwise([0, *cuts, len(reports)])]


def results(batches):
    """The local aircraft's forecasts and alerts."""
    forecaster, monitor, forecasts, alerts = Forecaster(device="cpu"), Monitor(), [], []
    for batch in batches:
        made = list(forecaster.update(batch))
        forecasts += [forecast for forecast in made if is_local(int(forecast.icao24, 16))]
        alerts += monitor.update(made)
    alerts = [alert for alert in alerts + monitor.close() if is_local(int(alert.aircraft[0], 16))]
    # Alerts of different pairs may come in any order.
    return msgspec.to_builtins(forecasts), msgspec.to_builtins(sorted(alerts, key=lambda alert: alert.aircraft))


@functools.cache
def alone():
    return results(local())


def assert_close(found, expected, name=""):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key, value in expected.items():
            assert_close(found[key], value, key)
    elif isinstance(expected, list) and expected and isinstance(expected[0], dict):
        assert len(found) == len(expected), name
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, name)
    elif np.asarray(expected).dtype.kind == "f":
        tolerance = TOLERANCES.get(name, 5 if name.endswith("_m") else 0)
        assert np.abs(np.subtract(found, expected)).max() <= tolerance, name
    else:
        assert found == expected, name


@pytest.mark.parametrize("seed", range(3))
def test_far_off_traffic_with_any_clock_order_or_burst_changes_no_forecast_bound_or_alert(seed):
    (forecasts, alerts), (expected_forecasts, expected_alerts) = results(mixed(seed)), alone()
    assert len(expected_forecasts) > 1500
    assert {"new", "update", "end"} == {alert["state"] for alert in expected_alerts}
    assert_close(forecasts, expected_forecasts, "forecasts")
    assert_close(alerts, expected_alerts, "alerts")
