"""The features of the superpixel CRF (Cho et al., section III-C)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.ops.groups import group_mean
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.regions import Regions
from scenetext_torch.ops.resampling import resize
from scenetext_torch.superpixel.colours import HYPOTHESES, colour_distances, dominant_colours, otsu
from scenetext_torch.superpixel.watershed import Superpixels

UNARY_FEATURES = ("colour", "context", "contrast", "bias")
"""The first two are the paper's."""
PAIRWISE_FEATURES = ("colour", "edge", "stroke_width", "context")
_LEAST_SIGMA = 0.005
"""Keeps the colour feature defined where a crop has just two exact colours."""
_CELLS = 8
"""Local means are taken on a grid of this many rows."""


@dataclass(frozen=True)
class CropFeatures:
    """All that the CRF needs of B crops, with N superpixels and E touching pairs."""

    crop: Tensor
    """N: the crop that each superpixel lies in."""
    edges: Tensor
    """2×E."""
    colour: Tensor
    """3×2×N: f_cn for each hypothesis and label."""
    context: Tensor
    """N: sh."""
    separation: Tensor
    """4×E: d of each pairwise feature, from 0 to 1."""
    centres: Tensor
    """3×B×3: each hypothesis's text colour."""
    distance: Tensor
    """3×N: from that colour."""
    contrast: Tensor
    """3×N, from 0 to 1: over a half where the distance is less than it is nearby."""
    area: Tensor
    """N, over the mean in the crop."""
    length: Tensor
    """E: of each pair's boundary, over the mean in the crop."""
    rim: Tensor
    """N: each one's count of pixels on the crop's border."""

    @property
    def crops(self) -> int:
        return self.centres.shape[1]

    def under(self, hypotheses: Tensor) -> Self:
        """With only K×B chosen hypotheses."""
        colour = self.colour.gather(0, hypotheses[:, None, self.crop].expand(-1, 2, -1))
        centres = self.centres.gather(0, hypotheses[..., None].expand(-1, -1, 3))
        own = hypotheses[:, self.crop]
        distance, contrast = self.distance.gather(0, own), self.contrast.gather(0, own)
        return replace(self, colour=colour, centres=centres, distance=distance, contrast=contrast)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        nodes = accumulate((len(part.crop) for part in parts), initial=0)
        crops = accumulate((part.crops for part in parts), initial=0)
        return cls(
            torch.cat([part.crop + first for part, first in zip(parts, crops, strict=False)]),
            torch.cat([part.edges + first for part, first in zip(parts, nodes, strict=False)], 1),
            torch.cat([part.colour for part in parts], 2),
            torch.cat([part.context for part in parts]),
            torch.cat([part.separation for part in parts], 1),
            torch.cat([part.centres for part in parts], 1),
            *(
                torch.cat([getattr(part, name) for part in parts], -1)
                for name in ("distance", "contrast", "area", "length", "rim")
            ),
        )


def colour_feature(distance: Tensor, threshold: Tensor, sigma: Tensor) -> Tensor:
    """f_cn, …×2×N: the penalties of background and of text, from …×N distances."""
    far = torch.sigmoid((distance - threshold) / sigma)
    return torch.stack([1 - far, far], -2)


def measure(
    pictures: ImageBatch, superpixels: Superpixels, strength: Tensor, maps: Tensor
) -> CropFeatures:
    """From the colours, P edge strengths, and P×2 stroke widths and contexts of each pixel."""
    regions, (first, second), crops = superpixels.regions, superpixels.edges, len(pictures)
    crop, area = regions.picture, regions.area
    colour, width, context = regions.pool(torch.cat([pictures.pixels, maps], 1)).split([3, 1, 1], 1)
    centres = dominant_colours(colour, area, crop, crops)

    distance = colour_distances(colour, centres, crop)
    graph = hypothesis_graphs(crop, centres)
    threshold, sigma = otsu(distance.flatten(), area.repeat(HYPOTHESES), graph.flatten(), 3 * crops)

    nearer = _local_mean(distance, regions, pictures) - distance

    table = torch.cat([colour, width, context], 1).T
    steps = table.gather(1, first.expand(5, -1)) - table.gather(1, second.expand(5, -1))
    colour_step = (steps[:3].square().sum(0) + 1e-12).sqrt()
    boundary = superpixels.borders.pool(strength[:, None])[:, 0]
    steepness = _over_largest(torch.stack([colour_step, boundary]), crop[first], crops)
    return CropFeatures(
        crop,
        superpixels.edges,
        colour_feature(distance, threshold[graph], sigma.clamp(min=_LEAST_SIGMA)[graph]),
        context[:, 0],
        torch.cat([steepness, steps[3:].abs()]),
        centres,
        distance,
        (1 + (nearer / threshold.clamp(min=_LEAST_SIGMA)[graph]).clamp(-1, 1)) / 2,
        _over_mean(area.to(distance), crop, crops),
        _over_mean(superpixels.borders.area.to(distance), crop[first], crops),
        _rim(regions, pictures).to(distance),
    )


def hypothesis_graphs(crop: Tensor, centres: Tensor) -> Tensor:
    """3×N: the graph of each superpixel under each hypothesis."""
    return torch.arange(len(centres), device=crop.device)[:, None] * centres.shape[1] + crop


def _over_largest(values: Tensor, crop: Tensor, crops: int) -> Tensor:
    index = crop.expand_as(values)
    largest = values.new_full((len(values), crops), 1e-3).scatter_reduce(1, index, values, "amax")
    return values / largest.gather(1, index)


def _over_mean(values: Tensor, crop: Tensor, crops: int) -> Tensor:
    return values / group_mean(values[:, None], crop, crops)[0][crop, 0]


def _local_mean(values: Tensor, regions: Regions, pictures: ImageBatch) -> Tensor:
    """K×N values of superpixels, averaged over a window as large as their crop is high."""
    means = []
    for painted in ImageBatch(values.T.index_select(0, regions.region), pictures.sizes):
        height, width = painted.shape[1:]
        cell = max(1, height / _CELLS)
        coarse = resize(painted, round(height / cell), max(1, round(width / cell)))
        coarse = functional.avg_pool2d(coarse, _CELLS + 1, 1, _CELLS // 2, count_include_pad=False)
        means.append(resize(coarse, height, width))
    return regions.pool(ImageBatch.of(means).pixels).T


def _rim(regions: Regions, pictures: ImageBatch) -> Tensor:
    labels = ImageBatch(regions.region[:, None], pictures.sizes)
    sides = [side for (own,) in labels for side in (own[0], own[-1], own[:, 0], own[:, -1])]
    return torch.bincount(torch.cat(sides), minlength=len(regions))
