import json
import random
from dataclasses import replace
from itertools import chain

import msgspec
import pytest

from geoatf.conflicts.zones import ZoneMonitor, read_zones
from geoatf.conflicts.zones.shapes import outlines
from geoatf.errors import GeoATFError
from geoatf.messages import Alternative
from geoatf.units import KNOT_MPS
from tests.support.flights import T0, Flight, in_order, lives

# It passes the middle of the circle at 300 s, so it is inside from 270 s to 330 s.
CESSNA = Flight("00f001", 90, ft=1000, kt=120, phase_s=1, bounds=(300, 300, 10), callsign="GABCD")
RING = [[-30.02, 44.98], [-29.98, 44.98], [-29.98, 45.02], [-30.02, 45.02]]


def circle(lon=-30, lat=45, **properties):
    properties = {"name": "site", "radius_nm": 1} | properties
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Point", "coordinates": [lon, lat]}}


def polygon(*rings):
    return {"type": "Polygon", "coordinates": rings}


def changed(forecasts, **fields):
    return [msgspec.structs.replace(forecast, **fields) for forecast in forecasts]


@pytest.fixture
def monitor(tmp_path):
    def make(*features):
        (tmp_path / "zones.json").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        return ZoneMonitor(read_zones(tmp_path / "zones.json"))

    return make


def entered(events):
    return {event.icao24 for event in events if event.status == "inside"}


def test_a_visit_is_foreseen_then_begins_and_ends(monitor):
    (life,) = lives(monitor(circle()).update(CESSNA.forecasts()))
    assert (life[0].zone, life[0].callsign, life[0].time - T0) == ("site", "GABCD", 31)
    assert all(abs(event.entry_time - T0 - 270) < 1.5 for event in life)
    assert [event.time - T0 for event in life if event.status == "inside"] == [271, 286, 301, 316, 331]
    assert (life[3].probability, life[-1].reason) == (1, "left")


def test_a_small_zone_crossed_between_two_forecasts_at_an_unsure_time(monitor):
    jet = replace(CESSNA, kt=400, phase_s=7, bounds=(5000, 20, 10))
    (life,) = lives(monitor(circle(radius_nm=None, radius_m=200)).update(jet.forecasts(120)))
    assert life[0].probability > 0.9
    assert [(event.state, event.status) for event in life[-2:]] == [("update", "inside"), ("end", "inside")]
    assert life[-1].entry_time - T0 == pytest.approx(300 - 200 / (400 * KNOT_MPS), abs=0.1)


def test_turning_away_ends_it_at_the_next_forecast(monitor):
    away = replace(CESSNA, track_deg=0, at_s=150, east_nm=-5)
    (life,) = lives(monitor(circle()).update(CESSNA.forecasts(0, 150) + away.forecasts(150)))
    assert (life[-1].time - T0, life[-1].reason, life[-1].probability) == (151, "turned_away", 0)


def test_the_probability_follows_the_bounds_and_the_other_paths(monitor):
    along_the_edge = replace(CESSNA, north_nm=1, bounds=(0, 1000, 0))
    assert monitor(circle()).update([along_the_edge.forecast(120)])[0].probability == pytest.approx(0.5, abs=0.05)
    missing = replace(CESSNA, track_deg=0, at_s=120, east_nm=-6).forecast(120)
    assert not monitor(circle()).update([missing])
    forked = changed([missing], alternatives=[Alternative(0.45, CESSNA.forecast(120).path)])
    assert monitor(circle()).update(forked)[0].probability == 0.45


def test_a_descent_enters_through_the_ceiling(monitor):
    descending = replace(CESSNA, ft=2000, fpm=-1000, at_s=310)
    events = monitor(circle(ceiling_ft=2000, radius_nm=5, reference="standard")).update(descending.forecasts(100, 340))
    assert all(abs(event.entry_time - T0 - 310) < 1 for event in events) and entered(events)


@pytest.mark.parametrize(
    ("own", "neighbour", "inside"),
    [
        ({}, {}, False),
        ({"qnh_hpa": 980}, {}, True),  # 1,000 ft of pressure altitude is then 80 ft above the sea
        ({"qnh_hpa": 1013.6}, {"qnh_hpa": 980}, True),
        ({}, {"qnh_hpa": 980, "time": T0 - 7200}, False),
        ({}, {"qnh_hpa": 980, "lon": -31.9}, False),
        ({"gnss_alt_m": 60}, {}, True),
        ({"gnss_alt_m": 60}, {"qnh_hpa": 1030}, True),  # a stale setting
        ({"gnss_alt_m": 305}, {"qnh_hpa": 985}, False),  # the setting for the height above an airfield
        ({"gnss_alt_m": 60, "qnh_hpa": 980}, {"qnh_hpa": 1030}, True),
        ({"gnss_alt_m": 140}, {"qnh_hpa": 988}, True),  # they agree but for the geoid, and the setting is finer
        ({}, {"gnss_alt_m": 60}, True),
        ({"gnss_alt_m": 60, "alt_source": "gnss"}, {"qnh_hpa": 1030}, True),
    ],
)
def test_heights_are_corrected_for_pressure(monitor, own, neighbour, inside):
    other = changed([replace(CESSNA, icao24="00f002", north_nm=10).forecast(0)], **neighbour)
    events = monitor(circle(ceiling_ft=400)).update(other + changed(CESSNA.forecasts(), **own))
    assert bool(entered(events)) == inside


def test_heights_above_the_field(monitor):
    denver = replace(CESSNA, origin=(39.8617, -104.6732))  # 5,434 ft
    traffic = in_order(*(replace(denver, icao24=f"00{ft}", ft=ft).forecasts() for ft in (5400, 6300, 6600)))
    zone = {"lon": -104.6732, "lat": 39.8617, "floor_ft": 0, "ceiling_ft": 1000}
    assert entered(monitor(circle(**zone, reference="field")).update(traffic)) == {"005400", "006300"}
    assert entered(monitor(circle(**zone, elevation_ft=5000)).update(traffic)) == {"005400"}


def test_a_hole_and_the_date_line(monitor):
    outer = [[-30.1, 44.9], [-29.9, 44.9], [-29.9, 45.1], [-30.1, 45.1]]
    assert [life[-1].reason for life in lives(monitor(polygon(outer, RING)).update(CESSNA.forecasts()))] == ["left"] * 2
    for lon in (179.995, -179.995):
        (life,) = lives(monitor(circle(lon)).update(replace(CESSNA, origin=(45, lon)).forecasts()))
        assert all(abs(event.entry_time - T0 - 270) < 1.5 for event in life)


def test_silence_ends_a_visit(monitor):
    watching = monitor(circle())
    watching.update(CESSNA.forecasts(0, 200))
    assert not watching.waited(44) and watching.open == 1
    assert [event.reason for event in watching.waited(2)] == ["lost"] and watching.open == 0


@pytest.mark.parametrize("live", [False, True])
def test_forecasts_a_minute_apart_make_one_visit(monitor, live):
    watching, events = monitor(circle()), []
    for forecast in CESSNA.forecasts(40, 420)[::4]:
        events += watching.update([forecast]) + (watching.waited(60) if live else [])
    (life,) = lives(events)
    assert life[-1].reason == "left" and entered(life)
    watching = monitor(circle())
    watching.update(CESSNA.forecasts(40, 200)[::4])
    assert not watching.waited(89) and [event.reason for event in watching.waited(2)] == ["lost"]


def test_duplicates_other_clocks_and_a_restart_change_nothing(monitor):
    forecasts = CESSNA.forecasts()
    expected = monitor(circle()).update(forecasts)
    others = [
        changed([replace(CESSNA, icao24=f"00f1{n:02}").forecast(0)], time=T0 + random.Random(n).uniform(-1e6, 1e6))[0]
        for n in range(len(forecasts))
    ]
    mixed = [forecast for pair in zip(forecasts, others, forecasts, strict=True) for forecast in pair]
    assert [event for event in monitor(circle()).update(mixed) if event.icao24 == CESSNA.icao24] == expected
    before, second = monitor(circle()).update(forecasts[:10]), monitor(circle())
    assert before + second.restore(before) + second.update(forecasts[6:]) == expected
    assert [event.reason for event in monitor(circle(name="another")).restore(before)] == ["lost"]


def test_a_replay_of_the_same_aircraft_is_another_visit(monitor):
    live = CESSNA.forecasts()
    replayed = [msgspec.structs.replace(forecast, time=forecast.time - 86_400) for forecast in live]
    first, second = lives(monitor(circle()).update(chain(*zip(live, replayed, strict=True))))
    assert first == monitor(circle()).update(live) and len(second) == len(first)


def test_impossible_forecasts_are_passed_over(monitor):
    good = CESSNA.forecast(200)
    wild = msgspec.structs.replace(good.path, lat=[1e308] * 16)
    for fields in ({"lat": 1e308}, {"time": 1e300}, {"path": wild}, {"alt_m": -1e308}, {"gnss_alt_m": 1e308}):
        assert not entered(monitor(circle(ceiling_ft=2000)).update(changed([good], **fields)))


def test_names_are_distinct_and_outlines_fit_a_message(monitor):
    zones = monitor(polygon(RING), *(circle(ceiling_m=304.8, elevation_ft=50) for _ in range(2000))).zones
    assert [zone.name for zone in zones[:3]] == ["zone 1", "site", "site (3)"]
    drawn = outlines(zones)
    assert (drawn[1].floor_ft, drawn[1].ceiling_ft, drawn[1].reference) == (None, 1000, "field")
    assert len(msgspec.json.encode(drawn)) < 410_000


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"radius_nm": None}, "needs a radius_m"),
        ({"radius_nm": None, "radius": 500}, "unit in the name"),
        ({"Ceiling": 400}, "ceiling_ft"),
        ({"reference": "field"}, "elevation_ft"),
        ({"reference": "qfe"}, "sea, field or standard"),
        ({"lat": 89.999}, "pole"),
    ],
)
def test_a_zone_that_could_be_misread_is_refused(monitor, properties, cause):
    with pytest.raises(GeoATFError, match=f"feature 2: .*{cause}"):
        monitor(circle(), circle(**properties))
