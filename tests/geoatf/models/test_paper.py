import numpy as np
import pytest
import torch
from pyproj import Geod

from benchmarks.plain import plain_model
from geoatf import Forecaster, geodesy
from geoatf.models import blocks, folder, paper, paper_inputs
from geoatf.models.preparer import Preparer
from geoatf.simulator import simulate
from tests.support.tracks import merged

SPHERE = Geod(a=geodesy.RADIUS_M, f=0)


@pytest.fixture
def points():
    """Eight windows that wander over the date line."""
    steps = np.random.default_rng(0).normal((0.01, 0.04, 20), (0.004, 0.004, 20), (8, 16, 3))
    points = np.array([60, 179.7, 5000]) + steps.cumsum(1)
    points[..., 1] = (points[..., 1] + 180) % 360 - 180
    return points


def inputs(points):
    return [torch.from_numpy(array) for array in paper_inputs.in_charts(points)]


def kinematic_features(points):
    history_m, legs_m = inputs(points)
    return paper.kinematic_features(paper.local_states(history_m), legs_m, 15)


def test_the_model_has_the_papers_size():
    parameters = sum(parameter.numel() for parameter in paper.GeoATF(paper.PaperConfig()).parameters())
    assert round(parameters / 1e6, 1) == 0.9


def test_the_18_features_are_those_of_equations_3_6_and_7(points):
    features = kinematic_features(points)[0].numpy()
    lat, lon, alt_m = points[0].T
    bearing_deg, _, distance_m = SPHERE.inv(np.full(16, lon[-1]), np.full(16, lat[-1]), lon, lat)
    east, north = distance_m / 1e5 * np.sin(np.deg2rad(bearing_deg)), distance_m / 1e5 * np.cos(np.deg2rad(bearing_deg))
    bearing_deg, _, distance_m = SPHERE.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    psi = np.deg2rad(bearing_deg)
    motion = np.stack([distance_m * np.sin(psi) / 15, distance_m * np.cos(psi) / 15, psi], -1)
    descriptor = np.c_[(alt_m - alt_m[-1]) / 1e4, east, north, np.r_[motion[:1], motion]]
    first, second = np.diff(descriptor, axis=0), np.diff(descriptor, 2, axis=0)
    expected = np.c_[descriptor, np.r_[first[:1], first], np.r_[second[:1], second[:1], second]]
    np.testing.assert_allclose(features, expected, atol=1e-4)


def test_a_turn_through_south_is_a_small_change_of_bearing():
    points = np.array([[[50 - 0.02 * k, 1e-4 * (k - 8) ** 2, 0] for k in range(16)]])
    assert kinematic_features(points)[..., [11, 17]].abs().max() < 0.1


def test_the_gate_stays_in_its_range_and_weighs_the_branches(points):
    torch.manual_seed(0)
    network = paper.GeoATF(paper.PaperConfig()).eval()
    with torch.no_grad():
        network.fusion.calibrate.bias[:2] = torch.tensor([[-5.0], [5.0]])
        fused_m, kinematic_m, gate = network.branches(*inputs(points))
        temporal_m = paper.offsets_m(network.temporal(paper.local_states(inputs(points)[0]))[0])
    np.testing.assert_allclose(gate[:, :2, 0], np.tile([0.1, 0.9], (8, 1)), rtol=1e-6)
    np.testing.assert_allclose(fused_m, (1 - gate) * temporal_m + gate * kinematic_m, atol=0.1)


def test_revin_makes_the_temporal_branch_follow_any_shift_and_scale():
    torch.manual_seed(0)
    branch, series = blocks.PatchTST(16, 4, 32, 1, 8, 2).eval(), torch.randn(4, 16, 3)
    torch.testing.assert_close(branch(7 * series + 3)[0], 7 * branch(series)[0] + 3, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("width", "heads"), [(128, 32), (64, 8)])
def test_attention_is_scaled_dot_product_attention(width, heads):
    torch.manual_seed(0)
    attention, asking, asked = blocks.Attention(width, heads), torch.randn(6, 3, width), torch.randn(9, 3, width)
    projected = attention.query(asking), attention.key(asked), attention.value(asked)
    mixed = torch.nn.functional.scaled_dot_product_attention(
        *(x.unflatten(-1, (-1, heads)).permute(1, 3, 0, 2) for x in projected)
    )
    torch.testing.assert_close(attention(asking, asked), attention.out(mixed.permute(2, 0, 3, 1).flatten(2)))


def test_the_kinematic_encoder_is_a_set_of_dilated_convolutions():
    torch.manual_seed(0)
    encoder, series = blocks.DilatedConvolutions(18, 8, (1, 2, 4, 8)).eval(), torch.randn(3, 16, 18)
    scales = [
        torch.nn.functional.conv1d(
            series.mT, kernel.weight.unflatten(1, (3, 18)).mT, dilation=dilation, padding=dilation
        )
        for kernel, dilation in zip(encoder.kernels, encoder.dilations, strict=True)
    ]
    torch.testing.assert_close(encoder(series), encoder.project(encoder.norm(torch.cat(scales, 1)).relu().mT))


def test_the_shipped_weights_give_what_their_plain_form_gives():
    network, _ = folder.load("geoatf")
    trails = Forecaster("dead-reckoning").track(merged(*simulate(20, 450, batch_s=450)))
    arrays = Preparer(network).prepare(trails).inputs
    with torch.no_grad():
        np.testing.assert_allclose(network(*map(torch.from_numpy, arrays)), plain_model()(*arrays), atol=0.5, rtol=0)


def test_an_aircraft_that_stands_still_heads_north_and_one_due_south_has_one_bearing():
    still, south = np.tile([50.0, 8.0, 300.0], (16, 1)), np.linspace([50, 8, 300], [49.8, 8, 300], 16)
    bearings_rad = kinematic_features(np.stack([still, south]))[..., 5]
    np.testing.assert_allclose(bearings_rad, np.repeat([[0], [np.pi]], 16, 1), atol=2e-3)
