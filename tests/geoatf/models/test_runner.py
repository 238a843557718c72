import copy

import numpy as np
import pytest
import torch

from geoatf import Forecaster, GeoATFError
from geoatf.models import folder
from geoatf.models.loading import open_model
from geoatf.models.preparer import Preparer
from geoatf.models.runner import CUDA_BUCKETS, CpuRunner, CudaRunner, choose_device
from geoatf.simulator import simulate
from tests.support.tracks import distance_m, merged

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module", params=folder.NETWORKS)
def served(request):
    """A shipped network, and its inputs for simulated traffic."""
    network, _ = folder.load(request.param)
    trails = Forecaster("dead-reckoning").track(merged(*simulate(40, 450, batch_s=450)))
    return network, Preparer(network).prepare(trails).inputs


def some(inputs, count):
    rows = np.random.default_rng(count).integers(0, len(inputs[0]), count)
    return tuple(array[rows] for array in inputs)


def assert_as_eager(runner, network, inputs, counts):
    results = [(some(inputs, count), runner(some(inputs, count))) for count in counts]
    for batch, result in results:  # only now, to show that a later batch overwrites no earlier result
        with torch.no_grad():
            expected = network(*map(torch.from_numpy, batch)).numpy()
        np.testing.assert_allclose(result, expected, atol=1, rtol=1e-4)
        np.testing.assert_allclose(result[..., 9::4], expected[..., 9::4], atol=1e-4)  # the probabilities


def test_split_batches_give_the_eager_result(served):
    assert_as_eager(CpuRunner(served[0]), *served, [300, 1, 17])


def test_the_shipped_graph_gives_the_result_of_the_shipped_weights(served):
    assert_as_eager(open_model(served[0].name, "cpu").run, *served, [300, 1, 17])


def test_a_forward_pass_reads_nothing_back_to_the_host(served):
    network, inputs = served
    on_meta = copy.deepcopy(network).to("meta")
    assert on_meta(*(torch.from_numpy(array).to("meta") for array in some(inputs, 8))).shape[:2] == (8, 16)


@pytest.mark.cuda
@needs_gpu
def test_every_cuda_graph_gives_the_eager_result(served):
    counts = [count for bucket in CUDA_BUCKETS for count in (bucket, bucket // 2 + 1)] + [CUDA_BUCKETS[-1] + 5]
    assert_as_eager(CudaRunner(copy.deepcopy(served[0]), served[1]), *served, counts)


@pytest.mark.cuda
@needs_gpu
@pytest.mark.parametrize("model", folder.NETWORKS)
def test_a_gpu_gives_the_forecasts_of_a_cpu(model):
    reports = merged(*simulate(200, 900, batch_s=900))
    on_gpu, on_cpu = (Forecaster(model, device=device).update(reports) for device in ("cuda", "cpu"))
    assert on_gpu.model == on_cpu.model
    assert distance_m(on_gpu.path, on_cpu.path).max() < 2


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU works")
def test_a_gpu_that_runs_no_kernel_is_passed_over_with_a_warning(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(UserWarning, match="cannot run on this GPU"):
        assert choose_device("auto").type == "cpu"
    with pytest.raises(GeoATFError, match="cannot run on this GPU"):
        choose_device("cuda")


def test_auto_takes_a_gpu_if_there_is_one_and_cuda_fails_without(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("geoatf.models.runner._gpu_fault", lambda: None)
    assert [choose_device(name).type for name in ("auto", "cpu", "cuda")] == ["cuda", "cpu", "cuda"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    for model in ("geoatf", "dead-reckoning"):
        with pytest.raises(GeoATFError, match="no GPU"):
            Forecaster(model, device="cuda")
