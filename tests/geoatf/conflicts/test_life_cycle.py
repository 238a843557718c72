from dataclasses import replace
from itertools import groupby

import msgspec
import numpy as np
import pytest

from geoatf.conflicts import history
from geoatf.conflicts.monitor import Monitor
from tests.support.flights import BYSTANDER, EAST, T0, WEST, Flight, in_order, lives

SCENE = in_order(EAST.forecasts(), WEST.forecasts(), BYSTANDER.forecasts())


def at(forecast, time_s):
    return msgspec.structs.replace(forecast, time=time_s)


def assert_one_whole_alert(alerts):
    (life,) = lives(alerts)
    assert life[0].time - T0 < 70 and life[-1].reason == "clear" and 320 < life[-1].time - T0 < 380
    assert {alert.level for alert in life} == {"advisory", "alert"}


@pytest.mark.parametrize("size", [1, 7])
def test_alerts_do_not_depend_on_the_batch_size(size):
    monitor = Monitor()
    alerts = [alert for k in range(0, len(SCENE), size) for alert in monitor.update(SCENE[k : k + size])]
    assert alerts == Monitor().update(SCENE)
    assert_one_whole_alert(alerts)


@pytest.mark.parametrize(
    "wander",
    [
        lambda time_s: (0.2 * (-1) ** (time_s // 15), 0),
        lambda time_s: (0.3 * np.sin(time_s / 25), 0),
        lambda time_s: (-2, 780 + 75 * np.sin(time_s / 25)),
        lambda time_s: (3 if time_s // 15 % 4 == 2 else -0.1, 0),  # one forecast in four is well clear
    ],
)
def test_a_pair_that_hovers_at_the_minimum_has_one_alert(wander):
    left, right = Flight("00f001", 0, 30_500), Flight("00f002", 0, 30_500, east_nm=5, phase_s=6, wander=wander)
    monitor = Monitor()
    (life,) = lives(monitor.update(in_order(left.forecasts(), right.forecasts())) + monitor.close())
    assert len(life) > 50


@pytest.mark.parametrize("silent", [[EAST], [EAST, WEST]])
def test_the_alerts_of_an_aircraft_that_falls_silent_end(silent):
    monitor = Monitor()
    streams = [flight.forecasts(last_s=151 if flight in silent else 215) for flight in (EAST, WEST, BYSTANDER)]
    (life,) = lives(monitor.update(in_order(*streams)))
    assert life[-1].reason == "lost" and monitor.open == 0


def test_a_gap_in_the_stream_ends_an_alert_and_another_begins_after_it():
    first, second = lives(Monitor().update(f for f in SCENE if not 100 < f.time - T0 < 200))
    assert (first[-1].reason, second[-1].reason) == ("lost", "clear")


def test_duplicates_and_late_forecasts_change_nothing():
    monitor = Monitor()
    doubled = [each for k, forecast in enumerate(SCENE) for each in (forecast, forecast, SCENE[max(k - 10, 0)])]
    assert monitor.update(doubled + SCENE[:-3]) == Monitor().update(SCENE)
    assert monitor.dropped["late"] > len(SCENE)


def test_of_two_forecasts_for_one_instant_the_last_wins():
    elsewhere = replace(EAST, north_nm=50)
    assert not Monitor().update([EAST.forecast(100), elsewhere.forecast(100), WEST.forecast(101)])
    assert Monitor().update([elsewhere.forecast(100), EAST.forecast(100), WEST.forecast(101)])


def test_a_stale_forecast_raises_nothing():
    assert Monitor().update([EAST.forecast(100), WEST.forecast(145)])
    assert not Monitor().update([EAST.forecast(100), WEST.forecast(146)])


@pytest.mark.parametrize("lag_s", [2, 20, 44, 50, 120, 470])
@pytest.mark.parametrize("slow", [[EAST], [WEST], [EAST, WEST], [BYSTANDER]])
def test_a_partition_that_runs_behind_neither_loses_an_alert_nor_splits_it(lag_s, slow):
    addresses = [flight.icao24 for flight in slow]
    assert_one_whole_alert(Monitor().update(sorted(SCENE, key=lambda f: f.time + lag_s * (f.icao24 in addresses))))


def test_a_partition_that_catches_up_in_a_burst_ends_no_other_alert():
    def arrival_s(forecast):
        return max(forecast.time, T0 + 250) if forecast.icao24 == BYSTANDER.icao24 else forecast.time

    assert_one_whole_alert(Monitor().update(sorted(SCENE, key=arrival_s)))


@pytest.mark.parametrize("off_s", [300, 1e8, -1e8])
@pytest.mark.parametrize("flight", [EAST, BYSTANDER])
def test_one_wild_time_disturbs_nothing(flight, off_s):
    wild = at(flight.forecast(150), T0 + 150 + off_s)
    assert_one_whole_alert(Monitor().update([*SCENE[:30], wild, *SCENE[30:]]))


@pytest.mark.parametrize("jump_s", [86_400, -86_400])
def test_after_a_jump_in_time_old_alerts_end_and_new_ones_begin(jump_s):
    others = in_order(*(replace(f, icao24="a" + f.icao24[1:]).forecasts() for f in (EAST, WEST)))
    for after in (SCENE, others):
        monitor = Monitor()
        first, second = lives(monitor.update(SCENE[:30] + [at(f, f.time + jump_s) for f in after]) + monitor.waited(46))
        assert (first[-1].reason, second[-1].reason) == ("lost", "clear")


def test_a_recording_played_again_after_a_pause_alerts_again():
    monitor = Monitor()
    for _ in range(2):
        assert_one_whole_alert(monitor.update(SCENE) + monitor.close())


def test_a_slow_partition_that_goes_on_alone_after_a_pause_loses_no_alert():
    monitor = Monitor()
    assert_one_whole_alert(monitor.update(EAST.forecasts()) + monitor.close() + monitor.update(WEST.forecasts()))


@pytest.mark.parametrize("stop", range(6, len(SCENE), 11))
@pytest.mark.parametrize("again", [12, 60])
def test_a_new_run_takes_over_without_losing_or_repeating_an_alert(stop, again):
    published, monitor = Monitor().update(SCENE[:stop]), Monitor()
    assert_one_whole_alert(published + monitor.restore(published) + monitor.update(SCENE[max(stop - again, 0) :]))


def test_a_new_run_ends_an_alert_whose_aircraft_never_come_back():
    published, monitor = Monitor().update(SCENE[:30]), Monitor()
    assert not monitor.restore(published) + monitor.waited(45)
    (life,) = lives(published + monitor.waited(1))
    assert life[-1].reason == "lost"


@pytest.mark.parametrize("most", [200, history.MAX_FORECASTS])
def test_no_conflict_is_missed_while_the_index_grows_or_is_full(monkeypatch, most):
    monkeypatch.setattr(history, "MAX_FORECASTS", most)
    crowd = in_order(*(replace(BYSTANDER, icao24=f"b{k:05x}", east_nm=210 + 12 * k).forecasts() for k in range(150)))
    everyone = in_order(SCENE, crowd)
    monitor = Monitor()
    alerts = [alert for k in range(0, len(everyone), 50) for alert in monitor.update(everyone[k : k + 50])]
    assert len(everyone) > 4096 and alerts == Monitor().update(SCENE)


def test_the_level_is_soon_and_likely_and_does_not_flap():
    def wander(time_s):
        return 0, 850 * (time_s // 15 % 3 == 1)  # one forecast in three is nearly clear

    west = replace(WEST, north_nm=2, wander=wander)
    (life,) = lives(Monitor().update(in_order(EAST.forecasts(), west.forecasts())))
    assert [level for level, _ in groupby(alert.level for alert in life[:-1])] == ["advisory", "alert"]
    first = next(alert for alert in life if alert.level == "alert")
    assert first.probability >= 0.9 and first.loss_time - first.time <= 120


@pytest.mark.parametrize("every", [4, 6])
def test_aircraft_that_report_once_a_minute_have_one_alert(every):
    monitor, alerts, clock_s = Monitor(), [], T0
    for forecast in in_order(*(flight.forecasts(first_s=-180)[::every] for flight in (EAST, WEST))):
        alerts += monitor.waited(max(forecast.time - clock_s, 0)) + monitor.update([forecast])
        clock_s = forecast.time
    (life,) = lives(alerts + monitor.close())
    assert life[-1].reason == "clear"
