"""Muon (Jordan et al. 2024): step as far along each direction of a matrix's momentum.

torch's own always works in bfloat16, which makes a step some 70 times as slow on a CPU without it.
"""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from ares_core.roles.local.onednn import has_bfloat16

_MOMENTUM = 0.9
_ADAMW_RMS = 0.2
"""Of AdamW's updates, which these are scaled to match (Liu et al. 2025)."""
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    def __init__(self, model: torch.nn.Module, rate: float) -> None:
        """Freezes all of the model but its linear layers' weights."""
        layers = (part for part in model.modules() if isinstance(part, torch.nn.Linear | Conv1D))
        matrices = [layer.weight for layer in layers if layer.weight.requires_grad]
        model.requires_grad_(False)
        super().__init__([matrix.requires_grad_() for matrix in matrices], {"lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is not None:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                size = group["lr"] * _ADAMW_RMS * max(matrix.shape) ** 0.5
                matrix.sub_(_orthogonal(matrix.grad.lerp(momentum, _MOMENTUM)), alpha=size)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """Bring its singular values near 1, by Newton-Schulz iteration."""
    if len(matrix) > len(matrix.T):
        return _orthogonal(matrix.T).T
    a, b, c = _QUINTIC
    dtype = torch.bfloat16 if matrix.is_cpu and has_bfloat16() else torch.float32
    matrix = (matrix / matrix.norm().clamp(min=1e-12)).to(dtype)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * gram @ gram) @ matrix
    return matrix
