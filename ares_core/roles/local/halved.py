"""Frozen linear layers that read half as many bytes, for x86 processors without AVX-512.

A decoding step has so few rows that it mostly waits for the weights to arrive from memory. Most
models are published in 16 bits, so a float16 copy loses nothing, and FBGEMM multiplies that copy
in float32.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import nn

Multiply = Callable[[torch.Tensor], torch.Tensor]

_MOST_COPIED_BYTES = 2 * 2**30
_SMALLEST_FLOAT16 = 2.0**-24


def frozen_product(inputs: torch.Tensor, onward: Multiply, back: Multiply) -> torch.Tensor:
    """`onward(inputs)`, with `back` for its gradient. The inputs need not be kept for that."""
    return _Product.apply(inputs, onward, back) if inputs.requires_grad else onward(inputs)  # type: ignore[no-untyped-call]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, onward: Multiply, back: Multiply) -> Any:
        context.back = back
        return onward(inputs)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        return context.back(gradients[0]), None, None


def can_halve(device: torch.device) -> bool:
    return (
        device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() == "AVX2"
        and torch.backends.quantized.engine in ("x86", "fbgemm")
        and hasattr(torch.ops.quantized, "linear_dynamic_fp16")
    )


def use_halved_weights(model: nn.Module, device: torch.device) -> None:
    layers = [m for m in model.modules() if type(m) is nn.Linear and m.weight.dtype == torch.float]
    if can_halve(device) and sum(m.weight.nbytes for m in layers) / 2 <= _MOST_COPIED_BYTES:
        for layer in layers:
            layer.__class__ = _HalvedLinear


class _HalvedLinear(nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self.weight.requires_grad or torch.is_autocast_enabled("cpu") or self._copy is None:
            return super().forward(input)
        product = frozen_product(
            input,
            lambda inputs: torch.ops.quantized.linear_dynamic_fp16(inputs, self._copy),
            lambda gradient: gradient @ self.weight,
        )
        return product if self.bias is None else product + self.bias

    @cached_property
    def _copy(self) -> Any:
        """Made at the first use, when any adapter has been merged. None if it would round."""
        if not self.weight.half().float().sub_(self.weight).abs_().max() <= _SMALLEST_FLOAT16:
            return None
        return torch.ops.quantized.linear_prepack_fp16(self.weight, None)
