import numpy as np
import torch

from geoatf.models import paper_inputs
from geoatf_lab.train.paper_recipe import AnywhereRecipe
from geoatf_lab.train.recipe import Batch


def test_augmentation_moves_a_history_and_its_truth_as_one():
    """A right turn on the equator, where the charts of all its points agree."""
    angles_rad = np.linspace(0, 2, 32)
    points = np.stack([0.2 * np.sin(angles_rad), -0.2 * np.cos(angles_rad), 900 * angles_rad], -1)[None].repeat(200, 0)
    history_m, legs_m = map(torch.from_numpy, paper_inputs.in_charts(points[:, :16]))
    truth_m = torch.from_numpy(paper_inputs.in_charts(points[:, :14:-1])[0]).flip(1)[:, 1:]
    torch.manual_seed(0)
    batch = AnywhereRecipe().augment(Batch((history_m, legs_m), torch.from_numpy(points[:, 15]), truth_m, *[None] * 3))

    steps_m = torch.cat([batch.inputs[0], batch.truth_m], 1).diff(dim=1)
    torch.testing.assert_close(steps_m[:, :15], batch.inputs[1], atol=1, rtol=0)
    torch.testing.assert_close(batch.truth_m[..., 2], truth_m[..., 2])
    courses = torch.complex(steps_m[..., 1], steps_m[..., 0])
    turns_rad = (courses[:, 1:] / courses[:, :-1]).angle()
    torch.testing.assert_close(turns_rad, turns_rad[:, :1].sign().expand(-1, 30) * 2 / 31, atol=1e-3, rtol=0)
    assert 0.4 < (turns_rad > 0).float().mean() < 0.6
    assert courses[:, 0].sgn().mean().abs() < 0.2
