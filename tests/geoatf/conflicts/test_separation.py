from dataclasses import replace

import numpy as np
import pyproj
import pytest

from geoatf.atmosphere import setting_offset_m
from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.rules import Rules
from geoatf.errors import GeoATFError
from geoatf.forecaster import Forecaster
from geoatf.messages import Alternative
from geoatf.simulator import START_S, simulate
from geoatf.units import FOOT_M, NAUTICAL_MILE_M
from tests.geoatf.conflicts.scenes import DENVER, EXACT, alerts_of, changed, conflicts
from tests.support.flights import EAST, T0, WEST, Flight, in_order

GEOD = pyproj.Geod(ellps="WGS84")
with_and_without_bounds = pytest.mark.parametrize("bounds", [None, (1500, 1500, 120)])


def test_a_head_on_pair_is_advised_then_alerted_with_the_right_times_and_place():
    (life,) = conflicts(EAST, WEST)
    assert life[0].aircraft == ("00f001", "00f002") and life[0].probability == 1
    assert 225 <= life[0].loss_time - life[0].time <= 240
    for alert in (alert for alert in life if 70 < alert.time - T0 < 195):
        assert alert.level == ("alert" if alert.time - T0 >= 160 else "advisory")
        assert (alert.loss_time - T0, alert.closest_time - T0) == pytest.approx((280, 300), abs=0.1)
        assert (alert.lat, alert.lon) == pytest.approx(EAST.origin, abs=1e-4)
        assert (alert.horizontal_m, alert.vertical_m, alert.alt_m) == pytest.approx((0, 0, 35_000 * FOOT_M), abs=3)
    assert life[-1].reason == "clear" and life[-1].time - T0 < 360


@pytest.mark.parametrize("origin", [(0, 180), (-52, -179.99), (90, 0), (-89.97, 120), (0, 0)])
def test_conflicts_are_found_at_the_poles_and_on_the_date_line(origin):
    (life,) = conflicts(replace(EAST, origin=origin), replace(WEST, origin=origin, track_deg=200))
    middle = life[len(life) // 2]
    assert GEOD.inv(origin[1], origin[0], middle.lon, middle.lat)[2] < 20


@with_and_without_bounds
@pytest.mark.parametrize("off_ft", [0, 25, 100, 200])
@pytest.mark.parametrize("fpm", [0, 64])
def test_adjacent_flight_levels_are_separated_though_both_read_off(bounds, off_ft, fpm):
    monitor = Monitor()
    for time_s in range(0, 400, 15):  # a level aircraft's vertical rate is seldom quite zero
        below = Flight("00f001", 90, 34_000 + off_ft, fpm=fpm, at_s=time_s, east_nm=(time_s - 300) / 8, bounds=bounds)
        above = replace(WEST, ft=35_000 - off_ft, track_deg=0, bounds=bounds)
        assert not monitor.update([below.forecast(time_s), above.forecast(time_s + 4)])


@with_and_without_bounds
@pytest.mark.parametrize(
    ("lower_ft", "upper_ft", "count"),
    [(34_000, 34_600, 1), (40_000, 41_000, 0), (41_000, 42_000, 1), (41_000, 43_000, 0), (41_100, 42_900, 0)],
)
def test_the_vertical_minimum_doubles_above_fl410(bounds, lower_ft, upper_ft, count):
    assert len(conflicts(replace(EAST, ft=lower_ft), replace(WEST, ft=upper_ft), bounds=bounds)) == count


@pytest.mark.parametrize(
    ("ft", "abeam_nm", "count"), [(35e3, 4.97, 1), (35e3, 5.03, 0), (8e3, 2.97, 1), (8e3, 3.03, 0)]
)
def test_a_graze_between_two_points_is_found_and_a_near_miss_is_not(ft, abeam_nm, count):
    east, west = replace(EAST, ft=ft, at_s=307.5), replace(WEST, ft=ft, at_s=307.5, phase_s=0, north_nm=abeam_nm)
    assert len(conflicts(east, west)) == count


@pytest.mark.parametrize("bounds", [None, (1500, 1500, 900)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_climb_or_descent_to_the_next_level_is_no_conflict_unless_it_goes_through(sign, bounds):
    mover = replace(WEST, fpm=sign * 1500, selected_ft=35_000 - sign * 1000)  # passes its selected level at 260 s
    assert not conflicts(replace(EAST, selected_ft=35_000), mover, bounds=bounds, last_s=265)
    (life,) = conflicts(EAST, mover)
    assert 265 < life[0].time - T0 < 290
    assert conflicts(EAST, replace(mover, selected_ft=35_000 + sign * 2000), last_s=100)


def test_near_the_ground_a_climb_stops_at_the_selected_altitude_but_an_approach_does_not():
    assert not conflicts(replace(EAST, ft=4000), replace(WEST, ft=4000, fpm=600, selected_ft=3000), last_s=200)
    assert conflicts(replace(EAST, ft=2000), replace(WEST, ft=2000, fpm=-600, selected_ft=3000), last_s=100)


@with_and_without_bounds
@pytest.mark.parametrize(("origin", "field_ft"), [(EAST.origin, 0), (DENVER, 5400)])
def test_finals_side_by_side_or_in_trail_are_no_conflict_but_overtaking_on_one_is(bounds, origin, field_ft):
    leader = Flight("00f001", 0, ft=field_ft, kt=150, fpm=-800, origin=origin)
    beside = replace(leader, icao24="00f002", east_nm=0.6, phase_s=6)
    behind = replace(leader, icao24="00f003", at_s=360, fpm=-700, phase_s=9)  # 2.5 NM
    assert not conflicts(leader, beside, behind, bounds=bounds, last_s=300)
    assert len(conflicts(leader, replace(behind, kt=200, at_s=310), bounds=bounds, last_s=300, collision=False)) == 1


@with_and_without_bounds
@pytest.mark.parametrize(("ft", "gap_nm", "count"), [(8000, 3, 0), (3000, 3, 0), (8000, 2, 1), (15_000, 3, 1)])
def test_three_miles_in_trail_is_enough_only_below_fl100(bounds, ft, gap_nm, count):
    leader = Flight("00f001", 90, ft=ft, kt=220)
    assert len(conflicts(leader, replace(leader, icao24="00f002", east_nm=-gap_nm, phase_s=5), bounds=bounds)) == count


def test_minima_floor_and_look_ahead_are_settings():
    assert conflicts(EAST, replace(WEST, north_nm=7), en_route_nm=8)
    assert conflicts(EAST, replace(WEST, ft=36_000), vertical_ft=2000)
    low = replace(EAST, ft=800), replace(WEST, ft=800, north_nm=2)
    assert not conflicts(*low) and conflicts(*low, floor_ft=500)
    (life,) = conflicts(EAST, replace(WEST, north_nm=1), look_ahead_s=60)
    assert 220 <= life[0].time - T0 <= 228
    with pytest.raises(GeoATFError, match="threshold must be from"):
        Rules(threshold=float("nan"))


def first_probability(abeam_nm, bounds, threshold=0.01):
    pair = replace(EAST, bounds=bounds), replace(WEST, north_nm=abeam_nm, bounds=bounds)
    alerts = Monitor(Rules(threshold=threshold)).update(flight.forecast(180) for flight in pair)
    return alerts[0].probability if alerts else None


@pytest.mark.parametrize(("abeam_nm", "bounds"), [(4, (2000, 4000, 300)), (6, (2000, 9000, 50)), (0, (500, 500, 900))])
def test_the_probability_is_that_of_drawing_errors_from_the_bounds(abeam_nm, bounds):
    scale_m = np.array(bounds) * 120 / 240 / np.log(10)  # at the closest point
    _, across_m, up_m = np.random.default_rng(0).laplace(0, scale_m, (2, 20_000, 3)).sum(0).T
    lost = (np.abs(across_m + abeam_nm * NAUTICAL_MILE_M) < 5 * NAUTICAL_MILE_M) & (np.abs(up_m) < 790 * FOOT_M)
    assert first_probability(abeam_nm, bounds) == pytest.approx(lost.mean(), abs=0.08)


def test_the_threshold_decides_a_doubtful_pair():
    assert first_probability(6, (2000, 9000, 50), threshold=0.15)
    assert not first_probability(6, (2000, 9000, 50), threshold=0.4)


def brute_force_loss_s(a, b, minimum_m):
    """The first loss, sampled ten times a second with pyproj's geodesics."""
    times_s = np.arange(max(a.phase_s, b.phase_s), min(a.phase_s, b.phase_s) + 240, 0.1)
    p, q = a.points(times_s), b.points(times_s)
    level = np.flatnonzero(np.abs(p[:, 2] - q[:, 2]) < 790 * FOOT_M)
    lost = level[GEOD.inv(p[level, 1], p[level, 0], q[level, 1], q[level, 0])[2] < minimum_m]
    return times_s[lost[0]] if len(lost) else np.inf


@pytest.mark.parametrize("origin", [(47, -30), (-10, 180), (89.8, 0)])
def test_the_index_and_the_solver_agree_with_brute_force(origin):
    rng = np.random.default_rng(1)
    flights = [
        Flight(
            f"{k:06x}",
            rng.uniform(0, 360),
            ft=rng.uniform(25_000, 29_000),
            kt=rng.uniform(0, 600),
            at_s=120,
            east_nm=rng.uniform(-25, 25),
            north_nm=rng.uniform(-25, 25),
            fpm=rng.choice([-1, 1]) * rng.uniform(400, 2500),
            origin=origin,
            bounds=EXACT,
            phase_s=rng.uniform(0, 15),
        )
        for k in range(50)
    ]
    alerts = Monitor(Rules(collision=False), most_alerts=50).update(
        in_order(flight.forecast(flight.phase_s) for flight in flights)
    )
    found = {alert.aircraft: alert.loss_time - T0 for alert in alerts}
    expected = {
        (a.icao24, b.icao24): loss_s
        for k, a in enumerate(flights)
        for b in flights[k + 1 :]
        if (loss_s := brute_force_loss_s(a, b, 5 * NAUTICAL_MILE_M)) < np.inf
    }
    assert len(expected) > 20
    assert found == pytest.approx(expected, abs=0.3)


def test_the_simulated_scene_has_a_conflict_within_its_first_minute():
    forecaster, monitor = Forecaster("dead-reckoning"), Monitor()
    alerts = [alert for reports in simulate(duration_s=60) for alert in monitor.update(forecaster.update(reports))]
    assert any(alert.level == "alert" and alert.time < START_S + 60 for alert in alerts)


@with_and_without_bounds
def test_an_aircraft_raises_no_alert_against_its_own_rebroadcast(bounds):
    echo = replace(EAST, icao24="~2a0001", at_s=304, north_nm=0.1, ft=35_100, track_deg=90.5, phase_s=6)
    assert not conflicts(EAST, echo, bounds=bounds, last_s=330)
    assert conflicts(EAST, replace(echo, icao24="2a0001"), bounds=bounds, last_s=330)


@pytest.mark.parametrize("other", [WEST, replace(EAST, at_s=330), replace(EAST, ft=35_500), replace(EAST, kt=500)])
def test_another_aircraft_with_no_icao_address_is_a_conflict_like_any(other):
    (expected,), (life,) = (conflicts(EAST, replace(other, icao24=name)) for name in ("2a0001", "~2a0001"))
    assert [(alert.time, alert.state) for alert in life] == [(alert.time, alert.state) for alert in expected]


@with_and_without_bounds
@pytest.mark.parametrize("qnh_hpa", [980, 1000, 1013.25, 1030])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_level_off_on_a_local_setting_is_as_on_the_standard_one(bounds, qnh_hpa, sign):
    def alerts(other_ft):
        off_ft = setting_offset_m(qnh_hpa) / FOOT_M
        level = replace(EAST, ft=other_ft + off_ft, kt=250, selected_ft=other_ft, bounds=bounds)
        mover = replace(WEST, ft=other_ft + off_ft, kt=250, fpm=sign * 800, selected_ft=8000, bounds=bounds)
        return alerts_of(*(changed(each.forecasts(last_s=215), qnh_hpa=qnh_hpa) for each in (level, mover)))

    assert not alerts(8000 + sign * 1000)
    (life,) = alerts(8000)
    assert life[0].time - T0 < 170


@pytest.mark.parametrize("qnh_hpa", [980, 1030])
def test_a_climb_to_a_flight_level_may_still_be_on_the_local_setting(qnh_hpa):
    level = changed(replace(EAST, ft=11_000, bounds=EXACT).forecasts(last_s=255), qnh_hpa=1013.6)
    climber = replace(WEST, ft=11_000, fpm=1200, selected_ft=10_000, bounds=EXACT).forecasts(last_s=255)
    assert not alerts_of(level, changed(climber, qnh_hpa=qnh_hpa))
    assert alerts_of(level, changed(climber, qnh_hpa=qnh_hpa, selected_alt_m=11_000 * FOOT_M))


@pytest.mark.parametrize(("east", "west", "expected"), [(0.4, 1, 0.4), (0.7, 0.6, 0.42), (0.1, 1, None)])
def test_the_probability_comes_from_all_of_both_aircraft_s_paths(east, west, expected):
    def forecast(flight, probability, away_deg):
        ahead = replace(flight, bounds=(100, 100, 10)).forecast(200)
        north_nm, east_nm = 0, np.sign(180 - flight.track_deg) * -12.5
        away = replace(flight, track_deg=away_deg, at_s=200, east_nm=east_nm, north_nm=north_nm).forecast(200)
        return changed([ahead], path=away.path, alternatives=[Alternative(probability, ahead.path)])

    alerts = Monitor().update(forecast(EAST, east, 0) + forecast(WEST, west, 180))
    assert [(a.probability, a.level, round(a.loss_time - T0)) for a in alerts] == [(expected, "advisory", 280)] * bool(
        expected
    )


def test_a_forecast_without_bounds_gets_fitted_ones_so_that_the_threshold_acts():
    pair = [EAST.forecast(200), replace(WEST, north_nm=5.3).forecast(200)]
    assert Monitor().update(pair) and not Monitor(Rules(threshold=0.6)).update(pair)


def test_when_one_turns_away_the_next_message_and_the_end_have_the_new_geometry():
    away = replace(WEST, track_deg=0, at_s=200, east_nm=12.5, bounds=EXACT)
    west = replace(WEST, bounds=EXACT).forecasts(last_s=200) + away.forecasts(first_s=195)
    (life,) = alerts_of(replace(EAST, bounds=EXACT).forecasts(), west)
    after = [alert for alert in life if alert.time - T0 > 200]
    assert after[0].time - T0 == 202.25 and after[-1].reason == "clear" and after[-1].level == "advisory"
    assert all(alert.probability == 0 and alert.horizontal_m > 15 * NAUTICAL_MILE_M for alert in after)
