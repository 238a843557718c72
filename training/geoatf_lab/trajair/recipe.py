"""Trains several circuit networks on the training scenes, and merges their paths into five.

The settings were chosen on held-out training scenes. There, the other aircraft in a scene only made it overfit.
"""

from dataclasses import dataclass

import torch
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from geoatf.units import Floats
from geoatf_lab.train.loop import console
from geoatf_lab.train.muon import muon_and_adam
from geoatf_lab.trajair.circuit import PASSES, Batch, Circuit, Memory, from_middle_km
from geoatf_lab.trajair.protocol import PATHS, Windows

_BATCH_SIZE, _LEARNING_RATE, _WEIGHT_DECAY, _WARM_UP_SHARE = 256, 4e-3, 0.25, 0.03
_STRETCH = 0.1  # of each axis, either way
_FINAL_WEIGHT = 0.5  # of the final distance, beside the mean one
_TRAINING_STRIDE = 3  # windows a second apart teach no more than these
_MERGING_ROUNDS, _MERGING_SLACK_KM = 12, 0.1
_MERGING_STEPS = slice(3, None, 4)  # enough to tell paths apart


@dataclass(frozen=True)
class Settings:
    members: int
    steps: int
    seed: int


def _cost_km(distance_km: Tensor) -> Tensor:
    return distance_km.mean(-1) + _FINAL_WEIGHT * distance_km[..., -1]


def _loss(paths_km: Tensor, logits: Tensor, truth_km: Tensor, done: float) -> Tensor:
    """Winner takes all. Early on the other paths learn a little too, so that none is left unused."""
    distance_km = (paths_km - truth_km[:, None]).norm(dim=-1)
    least_km = distance_km.mean(-1).amin(1) + _FINAL_WEIGHT * distance_km[..., -1].amin(1)
    choice = functional.cross_entropy(logits, _cost_km(distance_km).argmin(1))
    loss: Tensor = least_km.mean() + 0.2 * max(1 - 3 * done, 0.02) * distance_km.mean() + 0.05 * choice
    return loss


def _train(train: Batch, memory: Memory, found: Tensor, steps: int, title: str) -> Circuit:
    """`found` holds twice the passes that a window gets, and each step draws from them."""
    device = found.device
    network = Circuit().to(device)
    optimisers = muon_and_adam(network, _LEARNING_RATE, _WEIGHT_DECAY)
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    for step in track(range(steps), title, console=console, transient=True, disable=not console.is_terminal):
        done = (step + 0.5) / steps
        for group, rate in groups:
            group["lr"] = rate * min(done / _WARM_UP_SHARE, 1 - done)
        rows = torch.randint(len(found), (_BATCH_SIZE,), device=device)
        end = torch.randint(2, (_BATCH_SIZE,), device=device) * 2.0 - 1
        scale = 1 + _STRETCH * (2 * torch.rand(_BATCH_SIZE, 3, device=device) - 1)
        scale[:, :2] *= end[:, None]
        drawn = torch.rand(_BATCH_SIZE, found.shape[1], device=device).argsort(1)[:, :PASSES]
        batch = train.take(rows).scaled(scale)
        paths_km, logits = network(batch, memory.passes_km[found[rows].gather(1, drawn)] * scale[:, None, None], end)
        network.zero_grad()
        _loss(paths_km, logits, batch.truth_km, done).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        for optimiser in optimisers:
            optimiser.step()
    return network.eval()


def merge(paths_km: Tensor, probabilities: Tensor) -> Tensor:
    """The five paths whose best is nearest, on average, to the many `[n, many, 24, 3]` that the members offer."""

    def apart_km(others_km: Tensor) -> Tensor:
        return _cost_km((paths_km[:, :, None, _MERGING_STEPS] - others_km[:, None, :, _MERGING_STEPS]).norm(dim=-1))

    rows, between_km = torch.arange(len(paths_km), device=paths_km.device), apart_km(paths_km)
    nearest_km, chosen = torch.full_like(probabilities, torch.inf), []
    for _ in range(PATHS):  # each time, the one that helps most
        best = (torch.minimum(between_km, nearest_km[:, None]) * probabilities[:, None]).sum(2).argmin(1)
        nearest_km = torch.minimum(nearest_km, between_km[rows, best])
        chosen.append(paths_km[rows, best])
    five_km = torch.stack(chosen, 1)
    for _ in range(_MERGING_ROUNDS):  # each moves towards the median of those that are nearest to it
        owner = apart_km(five_km).argmin(2)
        distance_km = (paths_km - five_km[rows[:, None], owner]).norm(dim=-1, keepdim=True)
        pulls = probabilities[..., None, None] / (distance_km + _MERGING_SLACK_KM)
        sums = functional.one_hot(owner, PATHS).mT.float() @ torch.cat([pulls * paths_km, pulls], -1).flatten(2)
        pulled_km, pull = sums.unflatten(2, (-1, 4)).split([3, 1], -1)
        five_km = torch.where(pull > 0, pulled_km / pull, five_km)
    return five_km


def fit_and_forecast(train_windows: Windows, windows: Windows, settings: Settings, device: torch.device) -> Floats:
    """Five paths for each of `windows`, from networks that learn from and remember `train_windows` alone."""
    torch.manual_seed(settings.seed)
    memory, train = Memory(Batch.of(train_windows, device)), Batch.of(train_windows[::_TRAINING_STRIDE], device)
    found = memory.search(train, 2 * PASSES, other_scenes=True)
    titles = (f"Network {number + 1} of {settings.members}" for number in range(settings.members))
    members = [_train(train, memory, found, settings.steps, title) for title in titles]
    merged_km = []
    with torch.no_grad():
        for first in range(0, len(windows), _BATCH_SIZE):
            batch = Batch.of(windows[first : first + _BATCH_SIZE], device)
            passes_km = memory.passes_km[memory.search(batch, PASSES, other_scenes=False)]
            end = torch.ones(len(passes_km), device=device)
            paths_km, logits = zip(*(member(batch, passes_km, end) for member in members), strict=True)
            merged_km.append(merge(torch.cat(paths_km, 1), torch.stack(logits, 1).softmax(2).flatten(1)))
    return from_middle_km(torch.cat(merged_km)).cpu().numpy()
