from collections import Counter
from dataclasses import replace

import numpy as np
import pyproj
import pytest

from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.paths import to_paths
from geoatf.conflicts.rules import Rules
from geoatf.errors import GeoATFError
from geoatf.units import FOOT_M, NAUTICAL_MILE_M
from tests.geoatf.conflicts.scenes import DENVER, EXACT, alerts_of, changed, conflicts
from tests.support.flights import EAST, T0, WEST, Flight, in_order

GEOD = pyproj.Geod(ellps="WGS84")
OUTBACK = (-25.0, 125.0)
LIGHT = Flight("00f001", 90, ft=2500, kt=100)
ONCOMING = replace(LIGHT, icao24="00f002", track_deg=270, phase_s=7)
with_any_bounds = pytest.mark.parametrize("bounds", [EXACT, None, (1500, 1500, 120)])


def is_warned(life, loss_s, least_s=45):
    first = next(alert for alert in life if alert.severity == "collision")
    return loss_s - (first.time - T0) >= least_s and any(alert.level == "alert" for alert in life)


@with_any_bounds
@pytest.mark.parametrize(("origin", "field_ft"), [(EAST.origin, 0), (OUTBACK, 1400), (DENVER, 5400)])
@pytest.mark.parametrize("height_m", [30, 150, 330])
def test_a_collision_course_is_warned_of_at_any_height(bounds, origin, field_ft, height_m):
    pair = (replace(each, origin=origin, ft=field_ft + height_m / FOOT_M) for each in (LIGHT, ONCOMING))
    (life,) = conflicts(*pair, bounds=bounds)
    assert is_warned(life, 296 if origin == DENVER else 261, 30 if bounds is None else 45)


@with_any_bounds
def test_helicopters_that_converge_slowly_over_open_country_are_warned(bounds):
    one = Flight("00f001", 0, ft=1900, kt=70, origin=OUTBACK)
    (life,) = conflicts(one, replace(one, icao24="00f002", track_deg=15, phase_s=4), bounds=bounds)
    assert is_warned(life, 290)


@with_any_bounds
def test_a_hovering_drone_is_warned_of_an_aircraft_that_comes_at_it(bounds):
    drone = replace(LIGHT, icao24="~00a001", ft=400, kt=0, bounds=bounds)
    other = replace(ONCOMING, ft=500, bounds=bounds)
    (life,) = alerts_of(changed(drone.forecasts(), alt_source="gnss"), other.forecasts())
    assert is_warned(life, 270)


@with_any_bounds
def test_abeam_at_220_m_over_the_sea_is_an_advisory_and_an_alert_if_they_close(bounds):
    beside = replace(LIGHT, icao24="00f002", north_nm=220 / NAUTICAL_MILE_M, phase_s=6)
    (life,) = conflicts(LIGHT, beside, bounds=bounds)
    assert {(alert.severity, alert.level) for alert in life} == {("collision", "advisory")}
    (life,) = conflicts(LIGHT, replace(beside, kt=140), bounds=bounds)
    assert is_warned(life, 280)


@with_any_bounds
@pytest.mark.parametrize("leader", [LIGHT, replace(LIGHT, ft=20_000, kt=350)])
def test_a_formation_is_quiet_until_one_cuts_across(bounds, leader):
    wing = replace(leader, icao24="00f002", north_nm=0.04, east_nm=-0.03, phase_s=5)
    assert not conflicts(leader, wing, bounds=bounds)
    assert conflicts(leader, replace(wing, track_deg=100), bounds=bounds)


@with_any_bounds
@pytest.mark.parametrize("abeam_nm", [0.15, 0.6])
@pytest.mark.parametrize("kt", [150, 165])
def test_parallel_finals_are_quiet_until_one_strays_across(bounds, abeam_nm, kt):
    left = Flight("00f001", 0, ft=5400, kt=150, fpm=-800, origin=DENVER)
    right = replace(left, icao24="00f002", east_nm=abeam_nm, kt=kt, at_s=300 - (kt - 150) / 3, phase_s=6)
    assert not conflicts(left, right, bounds=bounds, last_s=290)
    strays = replace(right, east_nm=0, track_deg=350, at_s=300)
    assert any(a.severity == "collision" for life in conflicts(left, strays, bounds=bounds, last_s=290) for a in life)


@with_any_bounds
def test_light_aircraft_that_pass_at_two_and_a_half_miles_raise_nothing(bounds):
    assert not conflicts(LIGHT, replace(ONCOMING, north_nm=2.5), bounds=bounds)


@pytest.mark.parametrize(
    ("kt", "fields", "separated"),
    [
        (100, {"category": "A3"}, True),
        (135, {"callsign": "FIN12A"}, True),
        (250, {"category": "A1"}, True),
        (135, {"callsign": "OHCAB"}, False),
        (170, {"category": "A1"}, False),
        (170, {"squawk": "7000"}, False),
        (150, {"category": "A7"}, False),
    ],
)
def test_separation_applies_unless_both_are_light(kt, fields, separated):
    pair = (replace(each, kt=kt, bounds=EXACT).forecasts() for each in (LIGHT, replace(ONCOMING, north_nm=2.5)))
    assert bool(alerts_of(*(changed(each, **fields) for each in pair))) == separated


def test_an_airliner_s_alert_keeps_its_id_as_it_becomes_a_collision_risk():
    (life,) = conflicts(EAST, WEST)
    first = next(alert for alert in life if alert.severity == "collision")
    assert life[0].severity == "separation" and 45 <= first.loss_time - first.time <= 60
    assert first.closest_time - T0 == pytest.approx(300, abs=0.1) and first.callsigns == ("EAST1", "WEST2")
    for flight, position in zip((EAST, WEST), first.positions, strict=True):
        assert [position.lat, position.lon] == pytest.approx(flight.points(np.array(first.time - T0))[:2], abs=1e-4)
        assert position.alt_m == 10_668


def test_only_keeps_the_alerts_of_some_aircraft():
    flights = EAST, WEST, replace(WEST, icao24="~00a001", track_deg=0, phase_s=3)
    assert conflicts(*flights, only=frozenset({"~00A001"})) == [
        life for life in conflicts(*flights) if "~00a001" in life[0].aircraft
    ]
    assert len(conflicts(*flights, only=frozenset({"00f001"}))) == 2
    with pytest.raises(GeoATFError, match="six hex digits"):
        Rules(only=frozenset({"FIN12A"}))


def sampled_loss_s(a, b):
    """DO-365B's inequalities, tried ten times a second."""
    times_s = np.arange(0, 60, 0.1)
    p, q, p_on, q_on = (each.points(times_s + later_s) for later_s in (0, 0.01) for each in (a, b))
    offset, later = (
        range_m * np.exp(1j * np.radians(bearing))
        for bearing, _, range_m in (GEOD.inv(x[:, 1], x[:, 0], y[:, 1], y[:, 0]) for x, y in ((p, q), (p_on, q_on)))
    )
    velocity, radius_m = (later - offset) / 0.01, 0.66 * NAUTICAL_MILE_M
    product = offset * velocity.conj()
    tau_s = (radius_m**2 - np.abs(offset) ** 2) / product.real
    flat = (np.abs(offset) <= radius_m) | (
        (np.abs(product.imag / np.abs(velocity)) <= radius_m) & (product.real < 0) & (tau_s <= 35)
    )
    return min(times_s[flat & (np.abs(p[:, 2] - q[:, 2]) <= 450 * FOOT_M)], default=np.inf)


def test_well_clear_is_lost_when_its_definition_says():
    rng = np.random.default_rng(2)
    low, high = [2000, 60, 40, -1.5, -1.5, 300], [3000, 140, 90, 1.5, 1.5, 900]
    flights = [Flight(f"{k:06x}", 25.0 * k, *rng.uniform(low, high), bounds=EXACT) for k in range(14)]
    alerts = Monitor(most_alerts=20).update(in_order(flight.forecast(0) for flight in flights))
    pairs = {(a.icao24, b.icao24): sampled_loss_s(a, b) for k, a in enumerate(flights) for b in flights[k + 1 :]}
    expected = {pair: loss_s for pair, loss_s in pairs.items() if loss_s < np.inf}
    assert 10 < len(expected) < 70
    assert {alert.aircraft: alert.loss_time - T0 for alert in alerts} == pytest.approx(expected, abs=0.3)


def test_an_airliner_that_slows_on_the_runway_is_no_light_aircraft():
    rolling = replace(LIGHT, kt=60, ft=0, callsign="FIN1422")
    paths = to_paths([rolling.forecast(0), replace(rolling, ft=1000).forecast(0)], Rules(), Counter())
    assert paths["light"].tolist() == [False, True]


@with_any_bounds
@pytest.mark.parametrize("change", [{"kt": 102}, {"kt": 104}, {"track_deg": 92}, {"fpm": -100}, {"fpm": -200}])
def test_a_slow_collision_is_no_formation(bounds, change):
    *_, life = conflicts(LIGHT, replace(LIGHT, icao24="00f002", phase_s=5, **change), bounds=bounds, last_s=295)
    assert is_warned(life, 300) and life[-1].reason == "lost" and life[-1].level == "alert"


def test_an_altitude_that_is_estimated_from_a_gnss_height_holds_no_level():
    drone = replace(LIGHT, icao24="~00a001", ft=500, kt=20, bounds=(500, 500, 2000)).forecasts()
    airliner = replace(ONCOMING, ft=1420, kt=190, bounds=(500, 500, 20)).forecasts()
    assert alerts_of(changed(drone, alt_source="gnss"), airliner) and not alerts_of(drone, airliner)


@pytest.mark.parametrize(("fields", "flies"), [({}, False), ({"category": "A7"}, True), ({"alt_source": "gnss"}, True)])
def test_an_aeroplane_that_waits_beside_the_runway_is_no_risk_but_one_that_hovers_is(fields, flies):
    waiting = replace(LIGHT, origin=DENVER, ft=5450, kt=0, north_nm=0.05).forecasts()
    landing = replace(ONCOMING, origin=DENVER, ft=5450, kt=70, fpm=-400).forecasts(last_s=300)
    assert bool(alerts_of(changed(waiting, **fields), landing)) == flies
