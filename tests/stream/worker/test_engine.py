"""The worker's computation, with no broker."""

import json
import random

import numpy as np
import pytest
from structlog.testing import capture_logs

from geoatf import Forecaster
from geoatf.simulator import simulate
from geoatf_stream.worker import engine as engine_module
from geoatf_stream.worker.checkpoint import Checkpoint
from geoatf_stream.worker.engine import Engine
from geoatf_stream.worker.metrics import Metrics
from tests.support.records import fetch, partitioned, record
from tests.support.sources import beside, is_local, site

START = Checkpoint(0, 0)


class Watched(Forecaster):
    """Keeps the whole history behind each forecast, which dead reckoning's output would not show."""

    def __init__(self, **options):
        super().__init__("dead-reckoning", **options)
        self.seen = []

    def predict(self, trails):
        ready = trails[trails["ready"]]
        self.seen += [(t["time_ms"], t["address"], t["samples"].round(5).tobytes()) for t in ready]
        return super().predict(trails)


def engine_at(checkpoints, **options):
    engine = Engine(Watched(**options), Metrics(), "adsb.raw")
    for partition, at in checkpoints.items():
        engine.open(partition, Checkpoint.from_commit(at.to_commit("adsb.forecasts")))
    return engine


def step(engine, topic, counts):
    """Fetches so many records of each partition, as a worker would."""
    return engine.step(fetch(engine.merge, topic, counts), len(topic))


def done(engine, topic):
    return all(offset == len(topic[partition]) for partition, offset in engine.published().items())


def run_through(topic, counts, **options):
    engine = engine_at(dict.fromkeys(topic, START), **options)
    while not done(engine, topic):
        step(engine, topic, counts)
    return engine


def steady():
    return list(simulate(16, 1500, batch_s=20))


def with_wild_times():
    batches = steady()
    for batch in batches[::3]:
        batch["time_ms"][-40:] += 86_400_000
    return batches


def with_two_clocks():
    batches = steady()
    for batch in batches:
        batch["time_ms"][batch["address"] % 2 == 0] -= 3_600_000
    return batches


def with_a_jump_back():
    return [*simulate(16, 800, batch_s=20), *simulate(16, 800, batch_s=20, start_s=1.5e9)]


@pytest.mark.parametrize("graceful", [True, False])
@pytest.mark.parametrize("traffic", [steady, with_wild_times, with_two_clocks, with_a_jump_back])
def test_a_new_owner_has_the_same_histories_wherever_the_last_one_stopped(traffic, graceful, monkeypatch):
    monkeypatch.setattr(engine_module, "BATCH_TRAILS", 30)
    topic, chance = partitioned(traffic(), 3), random.Random(1)
    expected = run_through(topic, dict.fromkeys(topic, 1000)).forecaster.seen
    seen, checkpoints, owners = [], dict.fromkeys(topic, START), 0
    while not done(engine := engine_at(checkpoints), topic):
        for _ in range(chance.randrange(1, 30)):
            step(engine, topic, {partition: chance.randrange(5) for partition in topic})
        if graceful:
            engine.finish()
        checkpoints = engine.checkpoints()
        seen, owners = seen + engine.forecaster.seen, owners + 1
    assert owners > 3
    assert all(len(topic[p]) - 65 < at.rebuild < at.published for p, at in checkpoints.items())
    assert set(seen) == set(expected)
    assert len(seen) == len(expected) or not graceful


def test_partitions_that_arrive_at_different_speeds_are_forecast_in_time_order():
    times_ms = [time_ms for time_ms, *_ in run_through(partitioned(steady(), 3), [1, 9, 40]).forecaster.seen]
    assert len(times_ms) > 1000
    assert times_ms == sorted(times_ms)


def test_a_fast_replay_or_a_backlog_beside_live_aircraft_does_not_shorten_their_rebuild():
    start_s, chance = 1.6e9, random.Random(2)
    batches = list(beside(simulate(8, 1500, batch_s=10, start_s=start_s, loss=0.6), start_s, 10, aircraft=6))
    topic = partitioned(batches, 2, [int(1000 * (start_s + 10 + 10 * number)) for number in range(len(batches))])
    seen, checkpoints, trailing = [], dict.fromkeys(topic, START), []
    while not done(engine := engine_at(checkpoints), topic):
        until = max(at.published for at in checkpoints.values()) + chance.randrange(1, 25)
        while min(engine.published().values()) < min(until, len(batches)):
            step(engine, topic, [4, 4])
            checkpoints = engine.checkpoints()
        seen += engine.forecaster.seen
        trailing.append(checkpoints[0].published - checkpoints[0].rebuild)
    expected = run_through(topic, [1000, 1000]).forecaster.seen
    steady_sites = {0xD, 0xC, 0xB, 0xA}  # by an address's first digit: local, two wrong clocks and the replay
    assert {each for each in seen if each[1] >> 20 in steady_sites} == {
        e for e in expected if e[1] >> 20 in steady_sites
    }
    assert len(trailing) > 8
    assert 36 <= min(trailing[-3:]) <= max(trailing) < 70


def test_neither_flights_that_have_ended_nor_noise_pin_the_commit():
    topic = partitioned(list(simulate(4, 200, batch_s=20)), 1)
    topic[0] += [record(0, offset, b"noise", 1000 * offset) for offset in range(10, 100)]
    assert run_through(topic, [1]).checkpoints() == {0: (100, 100)}


def test_a_source_far_from_its_arrival_is_counted_and_warned_of_once():
    start_s, engine = 1.6e9, engine_at({0: START})
    both = zip(simulate(4, 300, batch_s=10, start_s=start_s), site(1, start_s - 7200), strict=False)
    topic = partitioned(list(map(np.concatenate, both)), 1, [int(1000 * (start_s + 10 * n + 10)) for n in range(30)])
    with capture_logs() as logged:
        while not done(engine, topic):
            step(engine, topic, [1])
    metric = engine._metrics.registry.get_sample_value
    slow = sum(not is_local(address) for _, address, _ in engine.forecaster.seen)
    assert metric("geoatf_mistimed_forecasts_total", {"side": "behind"}) == slow > 100
    assert metric("geoatf_mistimed_forecasts_total", {"side": "ahead"}) == 0
    assert metric("geoatf_time_offset_seconds", {"side": "behind"}) == pytest.approx(7205, abs=6)
    (warning,) = logged
    assert "s behind" in warning["event"]
    assert not is_local(int(warning["icao24"], 16))


def test_what_the_model_gives_up_on_shows_in_the_metrics():
    engine = engine_at({0: START})
    predict = engine.forecaster.predict
    engine.forecaster.predict = lambda trails: engine.forecaster.dropped.update(model_not_finite=1) or predict(trails)
    step(engine, partitioned(list(simulate(2, 60, batch_s=60)), 1), [1])
    assert engine._metrics.registry.get_sample_value("geoatf_dropped_total", {"reason": "model_not_finite"}) == 1


def test_a_rebuild_counts_and_rejects_nothing_again():
    topic = {0: [record(0, offset, b"noise") for offset in range(4)]}
    engine = engine_at({0: Checkpoint(0, 3)})
    assert [json.loads(value)["offset"] for _, value in step(engine, topic, [4]).rejected] == [3]
    assert engine.forecaster.dropped == {"bad_line": 1}


def test_a_flood_of_addresses_neither_grows_past_the_limit_nor_pushes_out_established_tracks():
    calm = list(simulate(8, 300, batch_s=10))
    known = set(np.concatenate(calm)["address"].tolist())
    flood = [batch[~np.isin(batch["address"], list(known))] for batch in simulate(400, 300, batch_s=10, seed=5)]
    mixed = calm[:6] + [batch for pair in zip(flood[6:], calm[6:], strict=True) for batch in pair]
    engine = run_through(partitioned(mixed, 2), [1, 1], max_aircraft=20)
    established = set(np.concatenate(calm[:6])["address"].tolist())
    expected = {seen for seen in run_through(partitioned(calm, 2), [1, 1]).forecaster.seen if seen[1] in established}
    assert engine.forecaster.aircraft <= 20
    assert engine.forecaster.dropped["too_many_aircraft"] > 100_000
    assert expected <= set(engine.forecaster.seen)
