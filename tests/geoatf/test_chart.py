import numpy as np
import pytest

from geoatf import geodesy
from geoatf.chart import chart_at, to_lat_lon, to_offset_m


@pytest.mark.parametrize("reach_m", [0, 10, 60_000, 300_000, 2_000_000])
def test_the_compiled_chart_is_that_of_geodesy_at_the_poles_and_the_date_line_too(reach_m):
    rng = np.random.default_rng(0)
    for lat, lon in [(0, 0), (89.9, 10), (-89.99, -170), (10, 179.99), (-60, -179.9), *rng.uniform(-88, 88, (40, 2))]:
        anchor, offset_m = np.array([lat, lon, 0.0]), np.r_[rng.uniform(-reach_m, reach_m, 2), 0]
        point = geodesy.from_chart(anchor, offset_m)
        np.testing.assert_allclose(
            to_lat_lon(chart_at(*anchor[:2].tolist()), *offset_m[:2].tolist()), point[:2], atol=1e-8
        )
        np.testing.assert_allclose(
            to_offset_m(chart_at(*anchor[:2].tolist()), *point[:2].tolist()), offset_m[:2], atol=1e-3
        )
