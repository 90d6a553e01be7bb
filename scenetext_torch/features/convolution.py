"""The layer that all the networks are made of."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_Pair = int | tuple[int, int]
_folded: ContextVar[dict[nn.Module, tuple[Tensor, Tensor]] | None] = ContextVar(
    "folded", default=None
)
_LEAST_FUSED = 20_000
"""Smaller inputs do not repay the setting up of a fused kernel."""


@contextmanager
def fixed_weights() -> Iterator[None]:
    """No gradients. Inside, this thread folds each batch norm into its weights only once."""
    token = _folded.set({})
    try:
        with torch.no_grad():
            yield
    finally:
        _folded.reset(token)


def padded_size(size: int, least: int, steps: int = 2) -> int:
    """The next of `least` times 1, 2, 3, 4, 6, 8, 12 and so on, with `steps` to each doubling.

    A convolution is set up anew for each shape, which can take longer than running it.
    """
    step = least * max(1, 2 ** ((size - 1) // least).bit_length() // (2 * steps))
    return -(-size // step) * step


class Convolution(nn.Sequential):
    """Convolution, batch norm and ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        stride: _Pair = 1,
        kernel: _Pair = 3,
        padding: _Pair = 1,
        dilation: _Pair = 1,
    ) -> None:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs))

    def forward(self, input: Tensor) -> Tensor:
        layers: Any = self
        convolution, norm = layers
        if norm.training and input[:, 0].numel() > 1:
            return norm(convolution(input)).relu_()
        # With fixed statistics the norm folds into the weights, which saves a pass over the maps.
        kept = _folded.get()
        if kept is not None and self in kept:
            weight, bias = kept[self]
        else:
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight = convolution.weight * gain[:, None, None, None]
            bias = torch.addcmul(norm.bias, norm.running_mean, gain, value=-1)
            if kept is not None:
                kept[self] = weight, bias
        stride, padding, dilation = convolution.stride, convolution.padding, convolution.dilation
        if kept is not None and _fusable(input):
            fused = torch.ops.mkldnn._convolution_pointwise.default
            return fused(input, weight, bias, padding, stride, dilation, 1, "relu", [], "")
        return functional.conv2d(input, weight, bias, stride, padding, dilation).relu_()


def _fusable(input: Tensor) -> bool:
    plain = input.is_cpu and input.dtype == torch.float32 and input.numel() > _LEAST_FUSED
    return plain and torch.backends.mkldnn.is_available()
