"""Linear layers through oneDNN.

On x86, torch gives float32 matrix products to MKL. On AMD processors with AVX-512, that is about
half as fast as the oneDNN that ships beside it. On Intel's, oneDNN wins only at the few rows of a
decoding step, so training stays with MKL there. Without AVX-512, MKL is the faster of the two.
The results differ by rounding alone. A CPU with bfloat16 instructions doubles the speed again, for
models that allow its coarser rounding.
"""

import os
from functools import cache, cached_property
from typing import Any

import torch
from torch import nn

from ares_core.roles.local.halved import frozen_product

_MOST_PACKED_BYTES = 2 * 2**30
_TYPICAL_ROWS = 64
_MOST_LABELS = 32
_WIDEST = ("gate_proj", "up_proj", "intermediate.dense")
"""Their outputs only pass an activation, and the next layer rounds to bfloat16 anyway."""
_ONLY_CALLED = (*_WIDEST, "down_proj", "q_proj", "k_proj", "v_proj", "o_proj")
"""Other layers' weights may be tied, or be read directly by the architecture."""


def use_onednn(model: nn.Module, device: torch.device, *, mixed: bool = False) -> None:
    """Reroute the model's linear layers, where this machine and this torch allow it."""
    if device.type != "cpu" or not (_has_avx512() and _is_built_in()):
        return
    # Both caches keep a kernel for each of the last 1,024 shapes, and few of ours come twice.
    for cache_size in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache_size, "64")
    layers: dict[str, Any] = {
        name: layer
        for name, layer in model.named_modules()
        if type(layer) is nn.Linear and layer.weight.dtype == torch.float
    }
    has_room = sum(layer.weight.nbytes for layer in layers.values()) <= _MOST_PACKED_BYTES
    for name, layer in layers.items():
        # In bfloat16, a classifier's scores would fall on so few values that many tie.
        is_narrow = mixed and has_bfloat16() and layer.out_features > _MOST_LABELS
        layer.__class__, layer.has_room = _NarrowLinear if is_narrow else _Linear, has_room
        if is_narrow and name.endswith(_ONLY_CALLED):
            layer.__class__, layer.has_room = _PackedLinear, True
            layer.result = torch.bfloat16 if name.endswith(_WIDEST) else torch.float32


def _has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _is_built_in() -> bool:
    needed = ("_linear_pointwise", "_reorder_linear_weight")
    return all(hasattr(torch.ops.mkldnn, name) for name in needed)


@cache
def _is_intel() -> bool:
    return "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")


class _Linear(nn.Linear):
    precision = result = torch.float32
    has_room: bool
    """For a packed copy of the weight."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        is_mkl_faster = self.precision == torch.float32 and torch.is_grad_enabled() and _is_intel()
        if is_mkl_faster or (torch.is_autocast_enabled("cpu") and self.weight.numel()):
            return super().forward(input)
        # A float32 copy would add too much to the peak of a training step.
        has_room = self.has_room and not (self.training and self.precision == torch.float32)
        if has_room and not self.weight.requires_grad:
            product = frozen_product(input, self._onward, self._back)
        else:
            product = _Product.apply(input, self.weight, self.precision)  # type: ignore[no-untyped-call]
        product = product.to(self.result)
        return product if self.bias is None else product + self.bias.to(self.result)

    def _onward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _times_transposed(inputs, self._packed)

    def _back(self, gradient: torch.Tensor) -> torch.Tensor:
        return _times_transposed(gradient, self.weight.T)

    @cached_property
    def _packed(self) -> torch.Tensor:
        """Made at the first use, when any adapter has been merged."""
        return _pack(self.weight.to(self.precision))


class _NarrowLinear(_Linear):
    precision = torch.bfloat16

    def _back(self, gradient: torch.Tensor) -> torch.Tensor:
        return _times_transposed(gradient, self._packed_back)

    @cached_property
    def _packed_back(self) -> torch.Tensor:
        return _pack(self.weight.to(self.precision).T.contiguous())


class _PackedLinear(_NarrowLinear):
    """Once it has run frozen, it keeps no weight in float32."""

    @cached_property
    def _packed(self) -> torch.Tensor:
        weight, self.weight.data = self.weight.data, torch.empty(0)
        return _pack(weight.to(self.precision))

    @cached_property
    def _packed_back(self) -> torch.Tensor:
        return _pack(self._packed.to_dense().T.contiguous())


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: torch.Tensor, weight: torch.Tensor, precision: torch.dtype
    ) -> torch.Tensor:
        # A frozen layer needs no copy of its inputs, which would be most of LoRA's memory.
        inputs, narrow = inputs.to(precision), weight.to(precision)
        context.save_for_backward(inputs if weight.requires_grad else None, narrow)
        return _times_transposed(inputs, narrow)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        inputs, weight = context.saved_tensors
        gradient, by_inputs, by_weight = gradients[0].to(weight.dtype), None, None
        if context.needs_input_grad[0]:
            by_inputs = _times_transposed(gradient, weight.T)
        if context.needs_input_grad[1]:
            by_weight = _times_transposed(gradient.flatten(0, -2).T, inputs.flatten(0, -2).T)
        return by_inputs, by_weight, None


def _times_transposed(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """In the precision of `right`."""
    multiply = torch.ops.mkldnn._linear_pointwise
    product: torch.Tensor = multiply(left.to(right.dtype), right, None, "none", [], "")
    return product


def _pack(weight: torch.Tensor) -> torch.Tensor:
    """Lay out a weight once, as oneDNN otherwise does at every call."""
    packed: torch.Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    return packed
