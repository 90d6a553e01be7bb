"""The context network: one small U-Net whose maps feed both CRFs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from scenetext_torch.features.convolution import Convolution

TYPICAL_HEIGHT = 24.0
SMALL_TEXT = 10.0
"""Words lower than this many pixels are marked for a second look."""


@dataclass(frozen=True)
class Evidence:
    """Dense maps of B pictures, which are padded to H×W, a multiple of the network's stride."""

    strokes: Tensor
    """B×1×H×W logits of ink."""
    marks: Tensor
    """B×3×H/2×W/2 logits: the core of a word, the centre of a character, and small text."""
    pose: Tensor
    """B×3×H/4×W/4: cosine and sine of twice the word's angle, and log(its height / 24 pixels)."""
    features: Tensor
    """B×C×H/4×W/4."""

    def unbind(self) -> list["Evidence"]:
        """Each picture's maps, as a batch of one."""
        parts = (maps.split(1) for maps in (self.strokes, self.marks, self.pose, self.features))
        return [Evidence(*maps) for maps in zip(*parts, strict=True)]

    @staticmethod
    def join(parts: Sequence["Evidence"]) -> "Evidence":
        columns = zip(*((p.strokes, p.marks, p.pose, p.features) for p in parts), strict=True)
        return Evidence(*map(torch.cat, columns))


class ContextNetwork(nn.Module):
    """`widths` are the channels at strides 2, 4, 8 and so on, and `depths` the extra layers."""

    def __init__(
        self, widths: Sequence[int] = (16, 32, 48, 80, 112), depths: Sequence[int] = (1, 2, 2, 2)
    ) -> None:
        super().__init__()
        self.stride = 2 ** len(widths)
        self.channels = widths[1]
        self.stem = Convolution(3, widths[0], stride=2, kernel=4)
        self.down = nn.ModuleList(
            nn.Sequential(Convolution(fine, coarse, 2), *(_Residual(coarse) for _ in range(depth)))
            for (fine, coarse), depth in zip(pairwise(widths), depths, strict=True)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(Convolution(width, width) for width in widths[:-1])
        self.fine_head = nn.Conv2d(widths[0], 4 + 3, 1)
        self.height_head = nn.Conv2d(widths[1], 1, 1)
        assert self.fine_head.bias is not None
        nn.init.constant_(self.fine_head.bias, -3)  # Little of a picture is text.

    def padded(self, images: Tensor, height: int, width: int) -> Tensor:
        """B×C×H×W images, whose last pixels repeat to fill whole strides of at least this size."""
        below, beside = (side + -side % self.stride for side in (height, width))
        rows = images.permute(0, 2, 3, 1)
        for axis, side in ((2, beside), (1, below)):
            if more := side - rows.shape[axis]:
                edge = rows.narrow(axis, -1, 1).repeat_interleave(more, axis)
                rows = torch.cat([rows, edge], axis)
        return rows.permute(0, 3, 1, 2)

    def forward(self, images: Tensor) -> Evidence:
        """From B×3×H×W floats, 0 to 1."""
        images = self.padded(images, *images.shape[2:])
        levels = [self.stem((4 * images).sub_(2).contiguous(memory_format=torch.channels_last))]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        for level in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.narrow[level](levels[level + 1]), scale_factor=2)
            levels[level] = self.up[level](coarse.add_(levels[level]))
        fine = self.fine_head(levels[0])
        rows = fine.permute(0, 2, 3, 1)[..., :4].unflatten(3, (2, 2))
        strokes = rows.transpose(2, 3).reshape(len(images), 1, *images.shape[2:])
        # The direction is read off three features as they are. A learned head shrinks to nothing
        # before the features can tell the sine, and then passes them no gradient.
        upright, falling, rising = levels[1][:, :3].split(1, 1)
        pose = torch.cat([1 - upright, falling - rising, self.height_head(levels[1])], 1)
        return Evidence(strokes, fine[:, 4:], pose, levels[1])


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = Convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)
