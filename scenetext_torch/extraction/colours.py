"""Text-colour hypotheses by k-means, and Otsu's statistics of the distances to them."""

from threading import Lock

import torch
from torch import Tensor

HYPOTHESES = 3
_ROUNDS = 8
_BINS = 64
_SOLVER = Lock()
"""torch loads CUDA's solvers at their first call, and fails if two threads make it at once."""


def dominant_colours(colour: Tensor, area: Tensor, crop: Tensor, crops: int) -> Tensor:
    """3×B×3 centres, by k-means over each crop's N×3 superpixel colours, weighted by area.

    Nothing is random: the seeds are the crop's mean colour, and that mean moved by one standard
    deviation each way along the colours' principal axis.
    """
    weighted = torch.cat([colour * area[:, None], area[:, None].to(colour.dtype)], 1).T

    def means(group: Tensor, count: int) -> tuple[Tensor, Tensor]:
        totals = weighted.new_zeros(4, count).scatter_add(1, group.expand(4, -1), weighted)
        return (totals[:3] / totals[3].clamp(min=1)).T, totals[3]

    mean, mass = means(crop, crops)
    with torch.no_grad():
        centred = colour - mean[crop]
        products = centred[:, :, None] * centred[:, None] * area[:, None, None]
        covariance = (
            colour.new_zeros(crops, 3, 3).index_add(0, crop, products) / mass[:, None, None]
        )
        with _SOLVER:
            variances, axes = torch.linalg.eigh(covariance)
        spread = axes[..., -1] * variances[:, -1:].clamp(min=0).sqrt()
        spread = torch.where(spread.sum(1, keepdim=True) < 0, -spread, spread)
    centres = torch.stack([mean - spread, mean, mean + spread])
    for _ in range(_ROUNDS):
        first, second, third = colour_distances(colour.detach(), centres.detach(), crop)
        nearest = torch.where(third < first.minimum(second), 2, (second < first).long())
        moved, held = means(nearest * crops + crop, HYPOTHESES * crops)
        centres = torch.where(held[:, None] > 0, moved, centres.flatten(0, 1)).view_as(centres)
    return centres


def colour_distances(colour: Tensor, centres: Tensor, crop: Tensor) -> Tensor:
    """3×N: d(s, c_text) of each superpixel under each hypothesis."""
    planes = centres.transpose(1, 2)
    own = planes.gather(2, crop.expand(*planes.shape[:2], -1))
    return ((own - colour.T.contiguous()).square().sum(1) + 1e-12).sqrt()


@torch.no_grad()
def otsu(values: Tensor, weights: Tensor, group: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """For each group of positive values: Otsu's threshold t, and σ, the classes' mean deviation."""
    highest = values.new_zeros(groups).scatter_reduce(0, group, values, "amax")
    cell = group * _BINS + (values / highest[group] * _BINS).long().clamp(max=_BINS - 1)
    moments = torch.stack([weights.to(values.dtype), weights * values, weights * values.square()])
    histogram = moments.new_zeros(3, groups * _BINS).scatter_add(1, cell.expand(3, -1), moments)
    below = histogram.view(3, groups, _BINS).cumsum(2)
    mass, total, squares = torch.stack([below, below[..., -1:] - below], 1)
    mean = total / mass.clamp(min=1)
    between = mass.prod(0) * (mean[0] - mean[1]).square()
    # Across an empty stretch of the histogram all cuts tie: take its middle.
    ties = (between >= between.amax(1, keepdim=True)).to(values.dtype)
    middle = (ties * torch.arange(_BINS, device=values.device)).sum(1) / ties.sum(1)
    deviation = (squares / mass.clamp(min=1) - mean.square()).clamp(min=0).sqrt().mean(0)
    return (middle + 1) / _BINS * highest, deviation.gather(1, ties.argmax(1, keepdim=True))[:, 0]
