import numpy as np
import pytest

from geoatf.atmosphere import selected_pressure_alt_m
from geoatf.units import FOOT_M


@pytest.mark.parametrize(
    ("selected_ft", "qnh_hpa", "expected_ft"),
    [
        (8000, 980, 8920),
        (8000, 1030, 7546),
        (8000, 1012.8, 8000),
        (8000, 1013.6, 8000),
        (8000, np.nan, 8000),
        (17_984, 980, 17_984),  # FL180, before the crew has changed the setting
    ],
)
def test_selected_altitudes_in_the_standard_atmosphere(selected_ft, qnh_hpa, expected_ft):
    assert selected_pressure_alt_m(selected_ft * FOOT_M, qnh_hpa) / FOOT_M == pytest.approx(expected_ft, abs=2)
