"""The context network: one small U-Net whose maps feed both CRFs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from scenetext_torch.context.encoders import EncoderName, encoder_stages
from scenetext_torch.ops.layers import ConvBnRelu, PointwiseConv
from scenetext_torch.ops.mosaic import Mosaic

TYPICAL_HEIGHT = 24.0
SMALL_TEXT = 10.0
"""Words lower than this many pixels are marked for a second look."""
_LONGEST_SIDE = 2560
"""A longer picture passes alone: a tall one and a wide one would leave a mosaic nearly bare."""


class DenseMaps(NamedTuple):
    """Dense maps of B pictures, which are padded to H×W, a multiple of the network's stride."""

    strokes: Tensor
    """B×1×H×W logits of the stroke mask."""
    heatmaps: Tensor
    """B×3×H/2×W/2 logits: text kernels (shrunk words), characters' centres, and small text."""
    pose: Tensor
    """B×3×H/4×W/4: cosine and sine of twice the word's angle, and log(its height / 24 pixels)."""
    features: Tensor
    """B×C×H/4×W/4."""

    @staticmethod
    def join(parts: Sequence["DenseMaps"]) -> "DenseMaps":
        return DenseMaps(*map(torch.cat, zip(*parts, strict=True)))


@dataclass(frozen=True)
class NetworkSettings:
    widths: tuple[int, ...] = (16, 32, 48, 80, 112)
    """The channels at strides 2, 4, 8 and so on."""
    depths: tuple[int, ...] = (1, 2, 2, 2)
    """The residual layers at each stride from 4."""
    encoder: EncoderName | None = None
    """A torchvision model in place of those layers. `widths` are then the decoder's, five."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.depths) == len(self.widths) - 1 or min(self.widths) < 3:
            raise ValueError("a network needs one more width than depths, each at least 3")
        if self.encoder and len(self.widths) != 5:
            raise ValueError(f"a network on {self.encoder} needs five widths")


class ContextNetwork(nn.Module):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        widths, depths = settings.widths, settings.depths
        self.stride = 2 ** len(widths)
        self.channels = widths[1]
        self.lateral = nn.ModuleList()
        """From a torchvision encoder's channels to the decoder's."""
        if settings.encoder:
            stages, channels = encoder_stages(settings.encoder)
            for own, width in zip(channels, widths, strict=True):
                self.lateral.append(ConvBnRelu(own, width, kernel=1, padding=0))
        else:
            stages = [ConvBnRelu(3, widths[0], stride=2, kernel=4)]
            for (fine, coarse), depth in zip(pairwise(widths), depths, strict=True):
                first = ConvBnRelu(fine, coarse, 2)
                stages.append(nn.Sequential(first, *(_Residual(coarse) for _ in range(depth))))
        self.stem, self.down = stages[0], nn.ModuleList(stages[1:])
        self.narrow = nn.ModuleList(
            PointwiseConv(coarse, fine) for fine, coarse in pairwise(widths)
        )
        self.up = nn.ModuleList(ConvBnRelu(width, width) for width in widths[:-1])
        self.fine_head = PointwiseConv(widths[0], 4 + 3)
        self.height_head = PointwiseConv(widths[1], 1)
        assert self.fine_head.bias is not None
        nn.init.constant_(self.fine_head.bias, -3)  # Little of a picture is text.

    def take_encoder(self, stages: Sequence[nn.Module]) -> None:
        """The weights of another copy of its `encoder_stages`."""
        for own, other in zip((self.stem, *self.down), stages, strict=True):
            own.load_state_dict(other.state_dict())

    @property
    def device(self) -> torch.device:
        return self.fine_head.weight.device

    def padded(self, images: Tensor, height: int, width: int) -> Tensor:
        """…×H×W images, whose last pixels repeat to fill whole strides of at least this size."""
        below, beside = (side + -side % self.stride for side in (height, width))
        if images.shape[-2:] == (below, beside):
            return images
        rows = images.movedim(-3, -1)
        for axis, side in ((-2, beside), (-3, below)):
            if more := side - rows.shape[axis]:
                edge = rows.narrow(axis, -1, 1).repeat_interleave(more, axis)
                rows = torch.cat([rows, edge], axis)
        return rows.movedim(-1, -3)

    def each(self, pictures: Sequence[Tensor]) -> list[DenseMaps]:
        """The maps that each 3×H×W picture would have alone. Those that can, share a pass."""
        pictures = [self.padded(picture, *picture.shape[1:]) for picture in pictures]
        passes = defaultdict(list)
        for index, picture in enumerate(pictures):
            # torchvision's blocks would see across the gaps of a mosaic.
            key = picture.shape if self.lateral else _batch_key(picture)
            passes[key or index].append(index)
        seen: dict[int, DenseMaps] = {}
        for indices in passes.values():
            group = [pictures[index] for index in indices]
            if len({picture.shape for picture in group}) == 1:
                batch = group[0][None] if len(group) == 1 else torch.stack(group)
                parts = [list(maps.split(1)) for maps in self(batch)]
            else:
                mosaic = Mosaic.shelves(group, self.stride, gap=1)
                inside = (mosaic.owners() < len(group)).float().to(self.device)[None, None]
                parts = list(map(mosaic.cut, self(mosaic.pixels, inside)))
            seen |= zip(indices, map(DenseMaps, *parts), strict=True)
        return [seen[index] for index in range(len(pictures))]

    def forward(self, images: Tensor, inside: Tensor | None = None) -> DenseMaps:
        """From B×3×H×W bytes or floats. On a mosaic, `inside` marks its images' cells."""

        def apart(maps: Tensor) -> Tensor:
            """Blank between a mosaic's pictures, as the padding around a single one is."""
            if inside is None:
                return maps
            return maps * functional.interpolate(inside, maps.shape[2:])

        gain = 4 if images.is_floating_point() else 4 / 255
        images = self.padded(images, *images.shape[2:]).to(torch.float32, copy=True)
        images = images.mul_(gain).sub_(2)
        levels = [apart(self.stem(apart(images.contiguous(memory_format=torch.channels_last))))]
        for stage in self.down:
            maps = levels[-1]
            for layer in stage.children():
                maps = apart(layer(maps))
            levels.append(maps)
        for level, lateral in enumerate(self.lateral):
            levels[level] = lateral(levels[level])
        for level in reversed(range(len(self.up))):
            coarse = apart(self.narrow[level](levels[level + 1]))
            levels[level] = self.up[level](_doubled_onto(coarse, levels[level]))
        fine, features = self.fine_head.planes(levels[0]), levels[1].float()
        # As `pixel_shuffle` would, but twice as fast.
        rows = torch.stack([fine[:, column:4:2].transpose(1, 2) for column in range(2)], -1)
        strokes = rows.reshape(images.shape[0], 1, *images.shape[2:])
        # The direction is read off three features as they are. A learned head shrinks to nothing
        # before the features can tell the sine, and then passes them no gradient.
        upright, falling, rising = features[:, :3].contiguous().split(1, 1)
        pose = torch.cat([1 - upright, falling - rising, self.height_head(features)], 1)
        return DenseMaps(strokes, fine[:, 4:], pose, features)


def _doubled_onto(coarse: Tensor, fine: Tensor) -> Tensor:
    """The sum of two maps, with each coarse cell over four fine ones. Faster than `interpolate`."""
    cells, rows = coarse.to(fine.dtype).permute(0, 2, 3, 1), fine.permute(0, 2, 3, 1)
    total = rows.unflatten(1, (-1, 2)).flatten(3) + torch.cat([cells] * 2, 3).flatten(2)[:, :, None]
    return total.view(rows.shape).permute(0, 3, 1, 2)


def _batch_key(picture: Tensor) -> object:
    """What the pictures that share a pass have in common; None for one that passes alone."""
    if torch.is_grad_enabled():
        return picture.shape  # On a mosaic, each picture's gradient would be as large as all.
    # A processor is fastest on what stays in its cache.
    return None if picture.is_cpu or max(picture.shape) > _LONGEST_SIDE else Mosaic


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = ConvBnRelu(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)
