"""What one aircraft or source sends never changes what another gets."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from geoatf.conflicts import history
from geoatf.conflicts.monitor import MOST_ALERTS, Monitor
from tests.geoatf.conflicts.scenes import changed
from tests.support.flights import BYSTANDER, EAST, T0, WEST, Flight, in_order, lives

STEADY = Flight("00f004", 0, 30_500, east_nm=60), Flight("00f005", 0, 30_500, east_nm=64, phase_s=6)
FADING = [replace(each, icao24="c" + each.icao24[1:], ft=20_000).forecasts(last_s=250) for each in (EAST, WEST)]
HERE = in_order(*(each.forecasts() for each in (EAST, WEST, BYSTANDER, *STEADY)), *FADING)


def here(alerts):
    return [alert for alert in alerts if alert.lat > 40 and 0 <= alert.time - T0 < 500]


def far_source(rng, number):
    """Arrival times and forecasts of a site with a conflict of its own, and any clock, speed and order."""
    off_s = rng.choice([0, 20, -40, 300, -590, 3600, -1e7, 1e8])
    # A replay of another time may even hold the same aircraft.
    prefix, origin = "00" if abs(off_s) > 2000 else f"a{number}", (rng.uniform(-60, 30), rng.uniform(-180, 180))
    flights = (replace(each, icao24=prefix + each.icao24[2:], origin=origin) for each in (EAST, WEST, BYSTANDER))
    forecasts = in_order(*(flight.forecasts(last_s=600) for flight in flights))
    flown_s = np.array([forecast.time - T0 for forecast in forecasts])
    arrivals_s = rng.uniform(-50, 300) + flown_s / rng.choice([1, 1, 10, 60, 1e6])
    arrivals_s += rng.choice([0, 0, 100]) * rng.uniform(size=len(forecasts))
    return [(T0 + at_s, *changed([f], time=f.time + off_s)) for at_s, f in zip(arrivals_s, forecasts, strict=True)]


@pytest.mark.parametrize("has_clock", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_no_source_far_away_changes_an_alert(monkeypatch, seed, has_clock):
    def run(arrivals):
        monitor, alerts, clock_s = Monitor(), [], T0
        for at_s, forecast in sorted(arrivals, key=lambda each: each[0]):
            if has_clock and at_s > clock_s:
                alerts += monitor.waited(at_s - clock_s)
                clock_s = at_s
            alerts += monitor.update([forecast])
        return sorted(lives(here(alerts + monitor.close())), key=lambda life: life[0].id)

    rng, alone = np.random.default_rng(seed), [(forecast.time, forecast) for forecast in HERE]
    expected = run(alone)
    assert [life[-1].reason for life in expected] == ["clear", "lost", "lost"]
    monkeypatch.setattr(history, "MAX_FORECASTS", rng.choice([60, 10_000]))
    assert run(alone + [each for number in range(3) for each in far_source(rng, number)]) == expected


@pytest.mark.parametrize("first_s", [-2000, -300, 0])
def test_a_steady_conflict_beside_a_replay_at_ten_times_is_one_alert(first_s):
    replayed = replace(BYSTANDER, kt=10, east_nm=70).forecasts(first_s=first_s, last_s=3000)
    arrivals = [(T0 + (f.time - T0 - first_s) / 10, f) for f in replayed]
    arrivals += [(f.time, f) for flight in STEADY for f in flight.forecasts()]
    alerts = Monitor().update(forecast for _, forecast in sorted(arrivals, key=lambda each: each[0]))
    assert Counter(alert.state for alert in alerts).keys() == {"new", "update"} and len({a.id for a in alerts}) == 1


def test_a_crowd_gets_a_few_alerts_for_each_aircraft_and_its_nearest_threats_first():
    rng = np.random.default_rng(0)
    low, high = [0, 3000, 150, 0, -5, -5], [360, 9000, 250, 0, 5, 5]
    crowd = [Flight(f"b{k:05x}", *rng.uniform(low, high)) for k in range(2000)]
    last = [Flight(f"00f00{k}", 180 * k, ft=6000, kt=200, at_s=4) for k in (1, 2)]
    monitor = Monitor()
    alerts = monitor.update(flight.forecast(0.0) for flight in crowd + last)
    still_open = [alert for alert in {alert.id: alert for alert in alerts}.values() if alert.state != "end"]
    assert max(Counter(icao24 for alert in still_open for icao24 in alert.aircraft).values()) == MOST_ALERTS
    assert ("00f001", "00f002") in {alert.aircraft for alert in still_open if alert.severity == "collision"}
    assert monitor.dropped["crowded"] and len(alerts) < 3 * MOST_ALERTS * len(crowd)
