"""The layers that all the networks are made of."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_Pair = int | tuple[int, int]
_folded: ContextVar[Mapping[nn.Module, tuple[Tensor, Tensor]]] = ContextVar("folded")


def native_bfloat16(device: torch.device) -> bool:
    """Whether the device is a processor that multiplies bfloat16. Others emulate it, slowly."""
    allowed = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()  # oneDNN may be held back.
    return (
        device.type == "cpu"
        and torch.cpu.get_capabilities().get("avx512_bf16", False)
        and any(name in allowed for name in ("ALL", "DEFAULT", "BF16", "FP16", "AMX", "AVX10"))
    )


@contextmanager
def fixed_weights(model: nn.Module, reduced: Iterable[nn.Module] = ()) -> Iterator[None]:
    """No gradients. Inside, this thread uses the model's batch norms folded once and for all.

    The convolutions among `reduced` work in bfloat16, and give it out.
    """
    with torch.inference_mode():
        folded = _fold([m for m in model.modules() if isinstance(m, ConvBnRelu)])
        for layer in folded.keys() & reduced:
            weight, bias = folded[layer]
            folded[layer] = weight.bfloat16(), bias.bfloat16()
        token = _folded.set(folded)
        try:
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
        kept = None if torch.compiler.is_compiling() else _folded.get({}).get(self)
        weight, bias = kept or _fold([self])[self]
        input = input.to(weight.dtype)
        stride, padding, dilation = convolution.stride, convolution.padding, convolution.dilation
        if not any(padding) and input.shape[2:] == weight.shape[2:]:
            # One cell sees all of the input, and a product of matrices is twice as fast.
            rows = (maps.permute(0, 2, 3, 1).flatten(1) for maps in (input, weight))
            return functional.linear(next(rows), next(rows), bias).relu_()[..., None, None]
        return functional.conv2d(input, weight, bias, stride, padding, dilation).relu_()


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


def _fold(layers: Sequence[Any]) -> dict[nn.Module, tuple[Tensor, Tensor]]:
    """With fixed statistics a norm folds into the weights and a bias, which saves a pass."""
    if not layers:
        return {}
    rows = ((c.weight, n.weight, n.bias, n.running_mean, n.running_var) for c, n in layers)
    weights, *columns = zip(*rows, strict=True)
    scale, shift, mean, variance = map(torch.cat, columns)
    gain, widths = scale * (variance + layers[0][1].eps).rsqrt(), [len(w) for w in weights]
    products = map(torch.mul, weights, gain.view(-1, 1, 1, 1).split(widths))
    biases = torch.addcmul(shift, mean, gain, value=-1).split(widths)
    return dict(zip(layers, zip(products, biases, strict=True), strict=True))


def perceptron(inputs: int, width: int, outputs: int) -> nn.Sequential:
    layers = nn.Linear(inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True)
    return nn.Sequential(*layers, nn.Linear(width, outputs))
