import json

import numpy as np
import pytest

from geoatf.conflicts.areas import read_areas
from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.rules import Rules
from geoatf.errors import GeoATFError
from tests.support.flights import EAST, WEST, in_order


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def feature(*rings, **properties):
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": rings}}


@pytest.fixture
def areas(tmp_path):
    def read(document, encoding="utf-8"):
        (tmp_path / "areas.json").write_text(json.dumps(document), encoding)
        return read_areas(tmp_path / "areas.json")

    return read


AROUND = box(-30.3, 44.8, -29.7, 45.2)


@pytest.mark.parametrize(
    ("area", "alerted"),
    [
        (feature(AROUND), False),
        (feature(AROUND, floor_ft=30_000, ceiling_ft=36_000), False),
        (feature(AROUND, ceiling_ft=10_000), True),
        (feature(box(-32, 44, -28, 46), AROUND), True),  # a hole
        (feature(box(-31, 44, -30.3, 46)), True),  # one comes from inside, and meets the other outside
    ],
)
def test_only_a_loss_inside_an_area_is_ignored(areas, area, alerted):
    rules = Rules(ignore=areas({"type": "FeatureCollection", "features": [area]}))
    assert bool(Monitor(rules).update(in_order(EAST.forecasts(), WEST.forecasts()))) == alerted


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_area_may_run_past_the_date_line(areas, encoding):
    (area,) = areas({"type": "MultiPolygon", "coordinates": [[[[178, 0], [184, 0], [178, 6], [178, 0]]]]}, encoding)
    points = np.array([[1, 179, 0], [1, -178, 0], [5, -178, 0], [1, 0, 0]], float)
    assert area.holds(points).tolist() == [True, True, False, False]


@pytest.mark.parametrize(("west", "east"), [(179, -179), (-179, 179)])
def test_a_polygon_and_its_hole_go_the_short_way_across_the_date_line(areas, west, east):
    (area,) = areas(feature(box(west, 0, east, 6), box(-179.8, 2, -179.2, 4)))
    points = np.array([[1, 179.5, 0], [1, -179.5, 0], [3, -179.5, 0], [1, 0, 0], [1, 178, 0]], float)
    assert area.holds(points).tolist() == [True, True, False, False, False]


def test_a_band_may_go_round_the_world(areas):
    assert areas(feature(box(-180, 60, 180, 90)))[0].holds(np.array([[70.0, 0, 0], [70, 179, 0]])).all()


@pytest.mark.parametrize("name", ["ceiling_feet", "Ceiling (ft)", "ceilingFt", "CEILING-FT"])
def test_a_unit_may_be_spelt_in_other_ways(areas, name):
    assert areas(feature(AROUND, fill="red", topic="x", **{name: 1000}))[0].ceiling_m == pytest.approx(304.8)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        *((feature(AROUND, **{name: 9}), "give ceiling_ft") for name in ("ceiling_fl", "celing_ft", "upperLimit")),
        (feature(AROUND, min_alt=9), "give floor_ft"),
        (feature(AROUND, ceiling_ft=9, ceiling_feet=10), "twice"),
        (feature(box(-100, 0, 100, 1)), "either way round"),
        (feature([[0, 80], [170, 80], [-170, 80], [-20, 81]]), "either way round"),
        ([1, 2], "not GeoJSON"),
        ({"type": "Point", "coordinates": [0, 0]}, "'Point'"),
        (feature(box(40, 100, 41, 101)), "longitude, latitude"),
        (feature(AROUND, floor_ft=5000, ceiling_ft=100), "below ceiling_ft"),
        (feature(AROUND, ceiling_ft="FL100"), "FL100"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(areas, document, cause):
    with pytest.raises(GeoATFError, match=cause):
        areas(document)
