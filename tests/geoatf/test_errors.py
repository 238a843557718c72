import numpy as np
import pytest
import torch

from geoatf.scoring.errors import axis_errors_m, distance_m, mde_km

pytestmark = pytest.mark.parametrize("array", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])


def test_along_follows_the_path_round_a_corner(array):
    north_then_east_m = np.array([[[0.0, 100, 0], [100, 100, 0]]])
    errors_m = axis_errors_m(array(north_then_east_m), array(north_then_east_m + np.array([-1, 2, -3])))
    np.testing.assert_allclose(errors_m, [[[2, 1, 3], [1, 2, 3]]], atol=1e-9)


def test_the_mde_leaves_out_what_is_not_known(array):
    truth = np.array([[48.0, 2, 1000], [48, 2, 3000], [48, 2, 9000]])
    distances_m = distance_m(array(np.array([48.0, 2, 0])), array(truth))
    assert float(mde_km(distances_m, array(np.array([True, True, False])))) == pytest.approx(2)
    assert float(mde_km(distances_m)) == pytest.approx(13 / 3)
