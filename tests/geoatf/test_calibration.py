"""Live calibration, on a model whose bounds are half as wide as its errors."""

import msgspec
import numpy as np
import pytest
import torch

from geoatf import Forecaster, geodesy
from geoatf.models.network import Network
from geoatf.scoring import truth
from geoatf.scoring.errors import axis_errors_m
from tests.support.tracks import START_S, fly, merged


class Overconfident(Network):
    """Dead reckoning, which is exact here, plus errors with a 90% bound of 100 m, for which it claims 50 m."""

    name = "overconfident"
    Config = msgspec.defstruct("Config", [])

    def inputs(self, windows):
        seeds = windows.anchor[:, 1].copy().view(np.uint64)
        errors_m = np.reshape([np.random.default_rng(seed).normal(0, 100 / 1.645, 3) for seed in seeds], (-1, 1, 3))
        return ((windows.dead_reckoning_m() + errors_m).astype(np.float32),)

    def forward(self, path_m):
        return torch.cat([path_m, torch.full_like(path_m, 50)], -1)


MODEL = f"{__name__}:Overconfident"


def traffic(first, count, lat=1.0):
    flights = range(first, first + count)
    return merged(
        *(fly(900, address=n, at=(lat + n / 1e3, 1, 9000), start_s=START_S + 60 * n, interval_s=5) for n in flights)
    )


def coverage(forecaster, reports):
    trails = forecaster.track(reports)
    forecasts, future = forecaster.predict(trails), truth.follow(trails, reports)
    charted = (geodesy.to_chart(forecasts.anchor[:, None], x) for x in (forecasts.path, future.points[trails["ready"]]))
    inside = axis_errors_m(*charted) <= forecasts.bound90
    return inside[future.known[trails["ready"]] & (future.age_s[trails["ready"], None] > 240)].mean(0)


@pytest.fixture(scope="module")
def calibration():
    forecaster = Forecaster(MODEL)
    forecaster.update(traffic(1, 80))
    return forecaster.calibration()


def test_bounds_come_to_hold_nine_in_ten_and_do_so_at_once_after_a_restart(calibration):
    restarted = Forecaster(MODEL)
    assert restarted.restore_calibration(calibration)
    assert coverage(restarted, traffic(100, 6)) == pytest.approx([0.9] * 3, abs=0.05)
    assert (coverage(Forecaster(MODEL), traffic(100, 2)) < 0.8).all()


def test_one_region_teaches_another_nothing(calibration):
    taught, far = Forecaster(MODEL), traffic(100, 2, lat=30)
    taught.restore_calibration(calibration)
    np.testing.assert_array_equal(taught.update(far).bound90, Forecaster(MODEL).update(far).bound90)


def test_tracks_that_are_not_sound_teach_nothing():
    forecaster = Forecaster(MODEL)
    trails = forecaster.track(traffic(1, 5))
    trails["sound"] = False
    assert (forecaster.predict(trails).bound90 == 50).all()


def test_another_models_calibration_and_other_records_change_nothing(calibration):
    other = Forecaster()
    before = other.calibration()
    taken = [other.restore_calibration(record) for record in (calibration, calibration[:-1], b"GATF", None)]
    assert (taken, other.calibration()) == ([True, False, False, False], before)
