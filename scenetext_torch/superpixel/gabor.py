"""Stroke width from Gabor filters (Cho et al., section III-B)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.superpixel.strip import filtered

REACH = 10
"""How many steps a peak is looked for, each way."""
_STEPS = (1, 0), (1, 1), (0, 1), (-1, 1)
"""0°, 45°, 90° and 135°."""
_RADIUS, _SIGMA, _WAVELENGTH = 3, 1.2, 6.0
_LEAST_PEAK = 0.35
"""In standard deviations of the crop's brightness."""


def gabor_stroke_width(grey: Tensor) -> Tensor:
    """1×1×H×W: the least distance between the peaks on either side, over four orientations.

    `grey` is 1×1×H×W, with unit deviation. A width of 1 stands for `2 * REACH` pixels or more.
    """
    response = filtered(grey.detach(), _odd_gabors(grey.device)).abs()[0]
    widths = []
    for plane, (dx, dy) in zip(response, _STEPS, strict=True):
        ahead, behind = _moved(plane, dx, dy, 1)
        peak = (plane > _LEAST_PEAK) & (plane >= ahead[0]) & (plane > behind[0])
        steps = torch.zeros_like(peak, dtype=torch.uint8)
        for side in _moved(~peak, dx, dy, REACH, outside=1):
            clear = torch.ones_like(peak)
            for free in side:
                steps += clear
                clear &= free
        widths.append(steps * math.hypot(dx, dy))
    return (torch.stack(widths).amin(0) / (2 * REACH))[None, None].to(grey.dtype)


def _odd_gabors(device: torch.device) -> Tensor:
    """4×7×7 filters, each of which gives about 1 on a unit step across it."""
    line = torch.arange(-_RADIUS, _RADIUS + 1.0, device=device)
    y, x = torch.meshgrid(line, line, indexing="ij")
    across = torch.stack([(dx * x + dy * y) / math.hypot(dx, dy) for dx, dy in _STEPS])
    wave = torch.sin(2 * math.pi * across / _WAVELENGTH)
    kernels = torch.exp(-(x * x + y * y) / (2 * _SIGMA**2)) * wave
    return kernels / kernels.clamp(min=0).sum((1, 2), keepdim=True)


def _moved(
    plane: Tensor, dx: int, dy: int, reach: int, outside: float = 0
) -> tuple[list[Tensor], list[Tensor]]:
    """Views of what lies 1 to `reach` steps ahead of each pixel, and of what lies behind."""
    height, width = plane.shape
    padded = functional.pad(plane, (reach,) * 4, value=outside)

    def at(step: int) -> Tensor:
        return padded[reach + step * dy :, reach + step * dx :][:height, :width]

    return [at(step) for step in range(1, reach + 1)], [at(-step) for step in range(1, reach + 1)]
