"""The Muon optimiser, in a form that a CUDA graph can hold. PyTorch's own reads its learning rate back to the host."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # Jordan's coefficients, which converge well enough in five rounds
_ADAM_RMS = 0.2  # scaling updates to this lets Adam's learning rates carry over
_LEAST_SIDE = 32


def _orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices, with each one's singular values brought near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    if matrices.is_cuda:  # on a CPU it is left to autocast, since one with no bfloat16 would be many times slower
        matrices = matrices.bfloat16()
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices.float()


class Muon(torch.optim.Optimizer):
    """Matrices of one shape are updated together, and share one momentum."""

    def __init__(self, matrices: list[nn.Parameter], learning_rate: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(groups, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            matrices = group["params"]
            gradients, state = torch.stack([matrix.grad for matrix in matrices]), self.state[matrices[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            state["momentum"].lerp_(gradients, 1 - _MOMENTUM)
            direction = _orthogonalised(gradients.lerp(state["momentum"], _MOMENTUM))
            change = direction * _ADAM_RMS * max(matrices[0].shape) ** 0.5
            change += group["weight_decay"] * torch.stack(matrices)
            torch._foreach_sub_(matrices, (change * group["lr"]).unbind())


def muon_and_adam(network: nn.Module, learning_rate: float, weight_decay: float) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, and Adam for the rest."""
    hidden, rest = list[nn.Parameter](), list[nn.Parameter]()
    for name, parameter in network.named_parameters():
        is_hidden = parameter.ndim == 2 and min(parameter.shape) >= _LEAST_SIDE and not name.startswith("head")
        (hidden if is_hidden else rest).append(parameter)
    adam = torch.optim.Adam(rest, learning_rate / 2, betas=(0.9, 0.98), fused=True)
    return [Muon(hidden, learning_rate, weight_decay), adam] if hidden else [adam]
