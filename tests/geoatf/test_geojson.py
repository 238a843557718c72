from dataclasses import replace

import pytest

from geoatf.geojson import forecast_features
from geoatf.messages import Alternative
from tests.support.flights import EAST, WEST


def test_each_path_is_a_feature_from_the_anchor_and_their_probabilities_make_one():
    forecast = EAST.forecast(300)
    forecast.alternatives = [Alternative(0.3, WEST.forecast(300).path)]
    best, other = forecast_features(forecast)
    assert [(each["properties"]["rank"], each["properties"]["probability"]) for each in (best, other)] == [
        (0, 0.7),
        (1, 0.3),
    ]
    assert best["geometry"]["coordinates"][0] == other["geometry"]["coordinates"][0] == pytest.approx((-30, 45, 10668))
    assert other["geometry"]["coordinates"][16][0] < -30 < best["geometry"]["coordinates"][16][0]


@pytest.mark.parametrize(("flight", "edge"), [(EAST, 180), (WEST, -180)])
def test_a_path_is_cut_at_the_date_line(flight, edge):
    (feature,) = forecast_features(replace(flight, origin=(10, 180)).forecast(200))
    before, after = feature["geometry"]["coordinates"]
    assert feature["geometry"]["type"] == "MultiLineString" and len(before) + len(after) == 19
    assert before[-1] == pytest.approx((edge, 10, 10668), abs=1e-4) and after[0] == (-edge, *before[-1][1:])
