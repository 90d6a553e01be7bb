"""Sets of pixels, and pooling over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.groups import group_mean
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.resampling import to_unit


@dataclass(frozen=True)
class Regions:
    """N regions of a batch of pictures, as a flat list of M members. They may overlap."""

    pixel: Tensor
    """M: each member's row in `ImageBatch.pixels`."""
    region: Tensor
    """M: the region that it belongs to."""
    picture: Tensor
    """N: the picture that each region lies in."""

    @classmethod
    def of(cls, pixel: np.ndarray, region: np.ndarray, count: int) -> Self:
        """`count` regions of a single picture."""
        members = torch.from_numpy(pixel).long(), torch.from_numpy(region).long()
        return cls(*members, members[1].new_zeros(count))

    @classmethod
    def join(cls, parts: Sequence[Self], pictures: ImageBatch) -> Self:
        """One batch, from the regions of each single picture."""
        firsts = accumulate(map(len, parts), initial=0)
        return cls(
            torch.cat([p.pixel + start for p, start in zip(parts, pictures.starts, strict=False)]),
            torch.cat([p.region + first for p, first in zip(parts, firsts, strict=False)]),
            torch.cat([p.picture + index for index, p in enumerate(parts)]),
        )

    def __len__(self) -> int:
        return len(self.picture)

    def __add__(self, other: Self) -> Self:
        """Both sets of regions, over the same pictures."""
        return type(self)(
            torch.cat([self.pixel, other.pixel]),
            torch.cat([self.region, other.region + len(self)]),
            torch.cat([self.picture, other.picture]),
        )

    def __getitem__(self, keep: Tensor) -> Self:
        """The regions where a boolean mask is true."""
        members = keep.index_select(0, self.region).nonzero()[:, 0]
        pixel, region = (own.index_select(0, members) for own in (self.pixel, self.region))
        return type(self)(pixel, (keep.cumsum(0) - 1).index_select(0, region), self.picture[keep])

    @cached_property
    def area(self) -> Tensor:
        return torch.bincount(self.region, minlength=len(self))

    def layout(self, pictures: ImageBatch) -> tuple[Tensor, Tensor]:
        """For each member, the index of its picture's first pixel, and that picture's width."""
        table = [pictures.starts[:-1], [width for _, width in pictures.sizes]]
        starts, widths = self.pixel.new_tensor(table)[:, self.picture]
        return starts.index_select(0, self.region), widths.int().index_select(0, self.region)

    def coordinates(self, pictures: ImageBatch) -> tuple[Tensor, Tensor]:
        """The column and the row of each member in its picture."""
        start, width = self.layout(pictures)
        local = (self.pixel - start).int()
        row = local.div(width, rounding_mode="trunc")
        return local - row * width, row

    def pool(self, values: Tensor) -> Tensor:
        """N×C means of P×C values, one per pixel of the batch. Bytes count from 0 to 1."""
        return group_mean(self._members(values), self.region, len(self))[0]

    def deviations(self, values: Tensor) -> Tensor:
        """N×C standard deviations of P×C values."""
        members = self._members(values)
        mean, square = (
            group_mean(v, self.region, len(self))[0] for v in (members, members.square())
        )
        return (square - mean.square()).clamp(min=0).sqrt()

    def _members(self, values: Tensor) -> Tensor:
        return to_unit(values.gather(0, self.pixel[:, None].expand(-1, values.shape[1])))

    def paint(self, values: Tensor, pictures: ImageBatch) -> ImageBatch:
        """One-channel pictures with the largest of N values over each pixel, and 0 elsewhere."""
        canvas = values.new_zeros(len(pictures.pixels))
        canvas = canvas.scatter_reduce(0, self.pixel, values[self.region], "amax")
        return ImageBatch(canvas[:, None], pictures.sizes)
