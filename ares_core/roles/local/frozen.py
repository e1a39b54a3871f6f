"""A product with a frozen weight, in whatever form the processor multiplies fastest."""

from collections.abc import Callable
from typing import Any

import torch

Multiply = Callable[[torch.Tensor], torch.Tensor]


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
