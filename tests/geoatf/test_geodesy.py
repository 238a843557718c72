import numpy as np
import pytest
import torch
from pyproj import Geod, Transformer

from geoatf import geodesy

SPHERE = Geod(a=geodesy.RADIUS_M, f=0)
PLACES = [(48.0, 2.0), (-33.9, 151.2), (0.0, 0.0), (52.0, 179.99), (-17.0, -179.99), (89.99, 10.0), (-89.95, -120.0)]


@pytest.fixture(params=PLACES, ids=str)
def scene(request):
    """An anchor, points up to 100 km around it by pyproj, and their offsets."""
    rng = np.random.default_rng(0)
    bearing_deg, distance_m, up_m = rng.uniform((-180, 0, -3000), (180, 100_000, 3000), (200, 3)).T
    lat, lon = (np.full(200, value) for value in request.param)
    lons, lats, _ = SPHERE.fwd(lon, lat, bearing_deg, distance_m)
    bearing_rad = np.deg2rad(bearing_deg)
    offsets_m = np.stack([distance_m * np.sin(bearing_rad), distance_m * np.cos(bearing_rad), up_m], -1)
    return np.array([*request.param, 5000.0]), np.stack([lats, lons, 5000 + up_m], -1), offsets_m


@pytest.mark.parametrize("array", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])
def test_the_chart_and_its_inverse_agree_with_pyproj(scene, array):
    anchor, points, offsets_m = scene
    np.testing.assert_allclose(geodesy.to_chart(array(anchor), array(points)), offsets_m, atol=1e-3)
    np.testing.assert_allclose(geodesy.from_chart(array(anchor), array(offsets_m)), points, atol=1e-7)


@pytest.mark.parametrize("array", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])
def test_ecef_agrees_with_pyproj(scene, array):
    points = scene[1]
    expected = np.stack(Transformer.from_crs("EPSG:4979", "EPSG:4978").transform(*points.T), -1)
    np.testing.assert_allclose(geodesy.to_ecef(array(points)), expected, atol=1e-3)


def test_the_gradient_at_the_anchor_itself_is_finite():
    offsets_m = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    geodesy.to_ecef(geodesy.from_chart(torch.tensor([0.0, 0.0, 0.0], dtype=torch.float64), offsets_m))[1].backward()
    np.testing.assert_allclose(offsets_m.grad, [1, 0, 0], atol=0.01)


def test_turning_to_an_easterly_course_puts_south_on_the_right():
    np.testing.assert_allclose(geodesy.turn(np.array([3.0, -4.0, 5.0]), np.array(np.pi / 2)), [4, 3, 5])
