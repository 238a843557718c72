"""One step of training. On a GPU it is a CUDA graph, since launching a small network's kernels takes longer than
running them. So a recipe and a network may make no tensor from host data, and may read no value back."""

import torch
from torch import Tensor
from torch.optim import Optimizer

from geoatf.models.network import Network
from geoatf.models.runner import exact_convolutions
from geoatf_lab.data.dataset import Examples
from geoatf_lab.train.recipe import Batch, Recipe

_MAX_GRADIENT_NORM = 1.0
_STEPS_BEFORE_CAPTURE = 3  # these make the optimisers' state and the libraries' workspaces


class Batches:
    """Gives rows of the examples as a batch. They stay on disk, unless a GPU has room for them all."""

    def __init__(self, examples: Examples, device: torch.device) -> None:
        self._examples, self._device = examples, device
        fits = device.type == "cuda" and examples.nbytes < torch.cuda.mem_get_info(device)[0] / 2
        self._on_gpu = Batch.of(examples, device) if fits else None

    def __getitem__(self, rows: Tensor) -> Batch:
        if self._on_gpu is None:
            return Batch.of(self._examples[rows.cpu().numpy()], self._device)
        inputs, *others = self._on_gpu.inputs, *self._on_gpu[1:]
        return Batch(tuple(column[rows] for column in inputs), *(column[rows] for column in others))


class Step:
    def __init__(
        self, recipe: Recipe, network: Network, optimisers: list[Optimizer], *, bfloat16: bool, compile: bool
    ) -> None:
        self._recipe, self._network, self._optimisers, self._bfloat16 = recipe, network, optimisers, bfloat16
        self._forward = torch.compile(recipe.forward(network), dynamic=False, disable=not compile)
        self._device = next(network.parameters()).device
        self.skipped = torch.zeros((), device=self._device)  # gradients that were not finite
        self._groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
        if self._device.type == "cuda":
            self._stream = torch.cuda.Stream()
            for group, _ in self._groups:
                group.update(lr=torch.zeros((), device=self._device), capturable=True)
        self.forget_graph()

    def forget_graph(self) -> None:
        """Call this when a module has changed between training and evaluation, which a graph would not notice."""
        self._captured: tuple[torch.cuda.CUDAGraph, Batch] | None = None
        self._steps = 0

    def __call__(self, batch: Batch, rate_share: float) -> None:
        for group, peak_rate in self._groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(peak_rate * rate_share)
            else:
                group["lr"] = peak_rate * rate_share
        self._steps += 1
        if self._device.type != "cuda":
            self._learn(batch)
        elif self._steps <= _STEPS_BEFORE_CAPTURE:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._learn(batch)
            torch.cuda.synchronize()
        else:
            self._replay(batch)

    def _replay(self, batch: Batch) -> None:
        if self._captured is None:
            self._captured = torch.cuda.CUDAGraph(), batch
            with torch.cuda.graph(self._captured[0], stream=self._stream):
                self._learn(batch)
        graph, held = self._captured
        for into, column in zip((*held.inputs, *held[1:]), (*batch.inputs, *batch[1:]), strict=True):
            into.copy_(column)
        graph.replay()

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16, cache_enabled=False)

    @exact_convolutions()
    def _learn(self, batch: Batch) -> None:
        self._network.zero_grad()
        batch = self._recipe.augment(batch)
        with self._precision():
            output = self._forward(*batch.inputs)
        self._recipe.loss(output, batch).backward()
        norm = torch.nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        # One such step in thousands would otherwise spoil every weight, and again when the run is resumed.
        self.skipped += ~norm.isfinite()
        for parameter in self._network.parameters():
            if parameter.grad is not None:
                parameter.grad.nan_to_num_(0, 0, 0)
        with self._precision():  # for Muon's matrix products
            for optimiser in self._optimisers:
                optimiser.step()
