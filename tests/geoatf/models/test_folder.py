import json
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

from geoatf import Forecaster, GeoATFError
from geoatf.models import folder
from geoatf.models.network import Network
from tests.support.tracks import distance_m, fly, forecast, merged


@pytest.fixture
def saved(tmp_path):
    folder.save(folder.load("geoatf-flow")[0], tmp_path, {})
    return tmp_path


def edit(path, **changes):
    manifest = path / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


def test_a_saved_folder_gives_the_same_forecasts_and_id(saved):
    ours, shipped = (forecast(fly(), model) for model in (saved, "geoatf-flow"))
    assert ours.model == shipped.model
    assert distance_m(ours.path, shipped.path).max() < 0.5


@pytest.mark.parametrize("name", folder.NETWORKS)
def test_a_folder_that_the_first_release_wrote_gives_the_forecast_that_it_gave(name):
    stored = Path(__file__).parent / "format-1" / name
    then = json.loads((stored / "last-forecast.json").read_text())
    *_, now = forecast(fly(400, turn_s=300), stored)
    assert (now.time, now.model, now.model_id) == (then["time"], then["model"], then["model_id"])
    paths = [
        np.transpose([path["lat"], path["lon"], path["alt_m"]])
        for path in (msgspec.to_builtins(now.path), then["path"])
    ]
    assert distance_m(*paths).max() < 5


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: edit(path, format=3, config=None), "format 3, newer than"),
        (lambda path: edit(path, model="lstm"), "'lstm' model"),
        (lambda path: edit(path, config={"width": 8}), "damaged.*size mismatch"),
        (lambda path: edit(path, config={"wings": 2}), "damaged.*wings"),
        (lambda path: (path / "model.json").write_text("{"), "damaged.*truncated"),
        (lambda path: (path / "weights.safetensors").write_bytes(b"x"), "damaged.*checksum"),
        (lambda path: (path / "weights.safetensors").unlink(), "damaged.*No such file"),
        (lambda path: (path / "model.json").unlink(), "no model .* geoatf-flow, geoatf, dead-reckoning"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused_with_the_reason(saved, damage, reason):
    damage(saved)
    with pytest.raises(GeoATFError, match=reason):
        Forecaster(saved)


class Eastward(Network):
    """Flies east at 100 m/s, and gives no number for an aircraft above 10 km."""

    name = "eastward"
    Config = msgspec.defstruct("Config", [])

    def __init__(self, config):
        super().__init__(config)
        self.step_m = torch.nn.Parameter(torch.tensor([1500.0, 0, 0]))

    def inputs(self, windows):
        return (windows.anchor[:, 2].astype(np.float32),)

    def forward(self, alt_m):
        return torch.where(alt_m > 10_000, torch.nan, 1)[:, None, None] * self.step_m * torch.arange(1, 17)[:, None]


def test_a_class_of_ones_own_is_served_as_it_comes_or_with_the_weights_of_a_folder(tmp_path):
    network = Eastward(Eastward.Config())
    network.step_m.data *= 2
    folder.save(network, tmp_path, {})
    for model, flown_m in ((f"{__name__}:Eastward", 24_000), (f"{__name__}:Eastward@{tmp_path}", 48_000)):
        forecasts = forecast(fly(), model)
        assert forecasts.model[0][0] == "eastward"
        np.testing.assert_allclose(distance_m(forecasts.anchor, forecasts.path[:, -1]), flown_m, rtol=0.01)


@pytest.mark.parametrize(("model", "reason"), [("no_such_package:Net", "cannot import"), ("json:loads", "subclass")])
def test_a_name_that_is_no_network_is_refused_with_the_reason(model, reason):
    with pytest.raises(GeoATFError, match=reason):
        Forecaster(model)


def test_a_row_that_is_no_number_falls_back_to_dead_reckoning_and_is_counted():
    reports = merged(fly(address=1, at=(48, 2, 11_000)), fly(address=2, at=(50, 2, 5000)))
    forecaster = Forecaster(f"{__name__}:Eastward")
    ours, reckoned = forecaster.update(reports), forecast(reports, "dead-reckoning")
    high = ours.address == 1
    assert [name for name, _ in ours.model] == ["dead-reckoning" if each else "eastward" for each in high]
    np.testing.assert_array_equal(ours.path[high], reckoned.path[high])
    assert forecaster.dropped["model_not_finite"] == high.sum() > 0


def test_the_shipped_models_run_on_a_cpu_without_torch():
    code = """import sys, geoatf
sys.modules["torch"] = None
for model in ("geoatf-flow", "geoatf"):
    print(geoatf.Forecaster(model, device="cpu").update(next(geoatf.simulate(3, 300, batch_s=300))).model[-1][0])"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["geoatf-flow", "geoatf"]
