import itertools
import json
from contextlib import nullcontext

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from geoatf import GeoATFError
from geoatf.ingest import lines
from geoatf.models import folder
from geoatf.models.flow import Flow, FlowConfig
from geoatf.models.paper import GeoATF, PaperConfig
from geoatf.simulator import simulate
from geoatf_lab.cli import main
from geoatf_lab.data import dataset, recordings
from geoatf_lab.train import checkpoint, loop
from geoatf_lab.train.flow_recipe import FlowRecipe
from geoatf_lab.train.paper_recipe import PaperRecipe
from geoatf_lab.train.recipe import Batch, mde_km
from tests.support.tracks import fly, forecast, merged

CPU = torch.device("cpu")
SMALL = {
    "geoatf": (lambda: GeoATF(PaperConfig(16, 4, 16, 1, kinematic_width=16, fusion_width=16)), PaperRecipe()),
    "geoatf-flow": (lambda: Flow(FlowConfig(width=32, layers=1, pass_width=32)), FlowRecipe()),
}


def lab(*args, ends="^0$"):
    with pytest.raises(SystemExit, match=ends):
        main([str(arg) for arg in args])


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "traffic.csv"
    path.write_bytes(lines.encode(merged(*simulate(40, 900, batch_s=900))))
    return str(path)


@pytest.fixture(scope="module", params=SMALL)
def fit(request, recording):
    make, recipe = SMALL[request.param]
    examples = dataset.build(make(), [recordings.load(recording)], 0)

    def fit(path, **changes):
        torch.manual_seed(0)
        network = make()
        settings = {
            "epochs": 4,
            "epoch_windows": 640,
            "batch_size": 32,
            "learning_rate": 5e-3,
            "validation_windows": 256,
        }
        return network, loop.fit(recipe, network, examples, loop.Settings(**settings | changes), path, CPU)

    return fit


def test_a_stopped_run_goes_on_to_the_very_weights_of_an_unbroken_one(fit, tmp_path, monkeypatch):
    unbroken, progress = fit(tmp_path / "unbroken")
    assert min(progress.errors) < progress.errors[0]
    save = checkpoint.save

    def save_and_stop(path, progress, *rest):
        save(path, progress, *rest)
        if len(progress.errors) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "stopped")
    resumed, _ = fit(tmp_path / "stopped")
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    with pytest.raises(GeoATFError, match="other seed"):
        fit(tmp_path / "stopped", seed=1)


def test_training_stops_when_validation_stops_improving(fit, tmp_path, monkeypatch):
    for recipe in (PaperRecipe, FlowRecipe):
        monkeypatch.setattr(recipe, "error", lambda *_: torch.tensor(1.0))
    assert len(fit(tmp_path, epochs=50, epoch_windows=32, patience=2)[1].errors) == 3


@pytest.mark.parametrize("bad_steps", [{7}, {7, 8}])
def test_a_rare_step_with_no_finite_gradient_is_skipped_and_more_end_the_run(fit, tmp_path, monkeypatch, bad_steps):
    steps, backward = itertools.count(), torch.Tensor.backward
    monkeypatch.setattr(
        torch.Tensor, "backward", lambda loss: backward(loss * (torch.nan if next(steps) in bad_steps else 1))
    )
    with pytest.raises(loop.Diverged) if len(bad_steps) > 1 else nullcontext():
        network, _ = fit(tmp_path, epochs=1, epoch_windows=400, batch_size=4)
        assert all(parameter.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("bfloat16", [False, True])
def test_a_cpu_computes_in_bfloat16_only_when_told_to(fit, tmp_path, bfloat16):
    """Most have no instructions for it, and would train many times slower."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as profile:
        fit(tmp_path, epochs=1, epoch_windows=32, validation_windows=16, bfloat16=bfloat16)
    assert any("c10::BFloat16" in event.input_dtypes for event in profile.events()) == bfloat16


def test_going_on_from_another_model_draws_other_windows(fit, tmp_path):
    first, again, other = (
        fit(tmp_path / str(run), epochs=1, epoch_windows=64, parent=parent)[1].errors
        for run, parent in enumerate(["ada77b68d712", "ada77b68d712", "a855d85bdc2c"])
    )
    assert first == again != other


def test_fine_tuning_that_only_does_harm_keeps_the_weights_that_it_started_from(recording, tmp_path):
    network, parent = folder.load("geoatf")
    examples = dataset.build(network, [recordings.load(recording)], 0)
    settings = loop.Settings(1, 64, 16, learning_rate=0.02, validation_windows=64, parent=parent)
    assert loop.fit(PaperRecipe(), network, examples, settings, tmp_path, CPU).kept_starting_weights
    torch.testing.assert_close(network.state_dict(), folder.load("geoatf")[0].state_dict(), rtol=0, atol=0)


def test_fine_tuning_that_helps_gives_the_new_weights(recording, tmp_path):
    torch.manual_seed(0)
    network, recipe = SMALL["geoatf"][0](), PaperRecipe()
    before = parameters_to_vector(network.parameters()).clone()
    examples = dataset.build(network, [recordings.load(recording)], 0)
    settings = loop.Settings(1, 640, 32, learning_rate=5e-3, validation_windows=64, parent="a855d85bdc2c")
    progress = loop.fit(recipe, network, examples, settings, tmp_path, CPU)
    assert progress.errors[0] < progress.starting_error
    assert not torch.equal(parameters_to_vector(network.parameters()), before)


def test_the_loss_is_the_distance_in_space_where_the_truth_is_known():
    known = torch.arange(16)[None] < 2
    truth_m = torch.tensor([3000.0, 0, 4000]) * torch.where(known, 1, 9)[..., None]
    batch = Batch((), torch.tensor([[0.0, 179.99, 0]], dtype=torch.float64), truth_m, known, None, None)
    assert mde_km(torch.zeros(1, 16, 3), batch) == pytest.approx(5, abs=0.01)


def test_fine_tuning_gives_a_folder_that_serves_with_calibrated_bounds(recording, tmp_path, capsys):
    lab("train", recording, "--from", "geoatf-flow", "-o", tmp_path, "--epochs", 1, "--epoch-windows", 2048)
    assert forecast(fly(), tmp_path).model[0] == ("geoatf-flow", folder.load(tmp_path)[1])
    assert folder.load(tmp_path)[1] != folder.load("geoatf-flow")[1]
    history = json.loads((tmp_path / "model.json").read_text())["training"]
    assert history["kept_starting_weights"] == (history["starting_error"] <= history["validation_errors"][0])
    lab("evaluate", recording, "--model", tmp_path, "--part", "validation", "--json")
    figures = json.loads(capsys.readouterr().out)
    assert figures["middle"]["mde_km"]["240"]["ratio"] < 1
    assert all(share > 0.75 for share in figures["middle"]["bound90_inside"]["60"].values())


def test_dead_reckoning_scores_as_itself(recording, capsys):
    lab("evaluate", recording, "--model", "dead-reckoning", "--no-velocity", "--json")
    figures = json.loads(capsys.readouterr().out)
    assert list(figures)[2:] == ["middle", "first 240 s", "last 240 s"]
    assert figures["middle"]["mde_km"]["240"]["ratio"] == pytest.approx(1, abs=0.01)


def test_training_never_overwrites_a_model_that_it_did_not_make(recording, tmp_path):
    folder.save(SMALL["geoatf"][0](), tmp_path, {})
    lab("train", recording, "-o", tmp_path, ends="already holds a model")
