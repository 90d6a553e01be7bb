"""The layers that all the networks are made of."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_Pair = int | tuple[int, int]
_folded: ContextVar[Callable[["ConvBnRelu"], tuple[Tensor, Tensor]]] = ContextVar("folded")


def native_bfloat16(device: torch.device) -> bool:
    """Whether the device is a processor that multiplies bfloat16. Others emulate it, slowly."""
    allowed = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()  # oneDNN may be held back.
    return (
        device.type == "cpu"
        and torch.cpu.get_capabilities().get("avx512_bf16", False)
        and any(name in allowed for name in ("ALL", "DEFAULT", "BF16", "FP16", "AMX", "AVX10"))
    )


@contextmanager
def fixed_weights(reduced: Iterable[nn.Module] = ()) -> Iterator[None]:
    """No gradients. Inside, each layer that this thread uses folds its batch norm only once.

    The convolutions among `reduced` work in bfloat16, and give it out.
    """
    low = set(reduced)
    token = _folded.set(cache(lambda layer: layer.folded(reduced=layer in low)))
    try:
        with torch.inference_mode():
            yield
    finally:
        _folded.reset(token)


class ConvBnRelu(nn.Sequential):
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
        kept = None if torch.compiler.is_compiling() else _folded.get(None)
        weight, bias = kept(self) if kept else self.folded()
        input = input.to(weight.dtype)
        stride, padding, dilation = convolution.stride, convolution.padding, convolution.dilation
        if not any(padding) and input.shape[2:] == weight.shape[2:]:
            # One cell sees all of the input, and a product of matrices is twice as fast.
            rows = (maps.permute(0, 2, 3, 1).flatten(1) for maps in (input, weight))
            return functional.linear(next(rows), next(rows), bias).relu_()[..., None, None]
        return functional.conv2d(input, weight, bias, stride, padding, dilation).relu_()

    def folded(self, *, reduced: bool = False) -> tuple[Tensor, Tensor]:
        """With fixed statistics the norm folds into the weights and a bias, which saves a pass."""
        layers: Any = self
        convolution, norm = layers
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight = convolution.weight * gain.view(-1, 1, 1, 1)
        bias = torch.addcmul(norm.bias, norm.running_mean, gain, value=-1)
        return (weight.bfloat16(), bias.bfloat16()) if reduced else (weight, bias)


class PointwiseConv(nn.Conv2d):
    """A 1×1 convolution as a product of matrices, which needs no setting up for a new shape."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, input: Tensor) -> Tensor:
        rows = input.permute(0, 2, 3, 1).float()
        return functional.linear(rows, self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)

    def planes(self, input: Tensor) -> Tensor:
        """The same with the channels first, which is four times as fast for a few of them."""
        assert self.bias is not None
        cells = input.permute(0, 2, 3, 1).flatten(1, 2).float().mT
        weights = self.weight.flatten(1).expand(cells.shape[0], -1, -1)
        return torch.baddbmm(self.bias[:, None], weights, cells).unflatten(2, input.shape[2:])


def perceptron(inputs: int, width: int, outputs: int) -> nn.Sequential:
    layers = nn.Linear(inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True)
    return nn.Sequential(*layers, nn.Linear(width, outputs))
