"""Linear layers through oneDNN.

On x86, torch gives float32 matrix products to MKL. On AMD processors with AVX-512, that is about
half as fast as the oneDNN that ships beside it. On Intel's, oneDNN wins only at the few rows of a
decoding step, so training stays with MKL there. Without AVX-512, MKL is the faster of the two.
The results differ by rounding alone.
"""

from functools import cache
from typing import Any

import torch
from torch import nn

_MOST_PACKED_BYTES = 2 * 2**30
_TYPICAL_ROWS = 64


def use_onednn(model: nn.Module, device: torch.device) -> None:
    """Reroute the model's linear layers, where this machine and this torch allow it."""
    if device.type != "cpu" or not (_has_avx512() and _is_built_in()):
        return
    for module in model.modules():
        if type(module) is nn.Linear and module.weight.dtype == torch.float32:
            module.__class__ = _Linear


def pack_weights(model: nn.Module) -> None:
    """Lay out a frozen model's weights once, as oneDNN otherwise does at every call.

    Some architectures read a layer's weight directly, so this is a copy, and large models go
    without.
    """
    layers = [module for module in model.modules() if isinstance(module, _Linear)]
    if sum(layer.weight.nbytes for layer in layers) <= _MOST_PACKED_BYTES:
        for layer in layers:
            layer.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _TYPICAL_ROWS)


def _has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def _is_built_in() -> bool:
    needed = ("_linear_pointwise", "_reorder_linear_weight")
    return all(hasattr(torch.ops.mkldnn, name) for name in needed)


@cache
def _is_intel() -> bool:
    return "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")


class _Linear(nn.Linear):
    packed: torch.Tensor | None = None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if torch.is_autocast_enabled("cpu") or (torch.is_grad_enabled() and _is_intel()):
            return super().forward(input)
        if self.packed is None or torch.is_grad_enabled():
            product: torch.Tensor = _Product.apply(input, self.weight)  # type: ignore[no-untyped-call]
        else:
            product = _times_transposed(input, self.packed)
        return product if self.bias is None else product + self.bias


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        # A frozen layer needs no copy of its inputs, which would be most of LoRA's memory.
        context.save_for_backward(inputs if weight.requires_grad else None, weight)
        return _times_transposed(inputs, weight)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        [gradient], (inputs, weight) = gradients, context.saved_tensors
        by_inputs = by_weight = None
        if context.needs_input_grad[0]:
            by_inputs = _times_transposed(gradient, weight.T)
        if context.needs_input_grad[1]:
            by_weight = _times_transposed(gradient.flatten(0, -2).T, inputs.flatten(0, -2).T)
        return by_inputs, by_weight


def _times_transposed(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
    return product
