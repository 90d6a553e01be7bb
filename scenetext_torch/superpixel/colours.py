"""Text-colour hypotheses by k-means, and Otsu's statistics of the distances to them."""

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.groups import group_mean

HYPOTHESES = 3
_ROUNDS = 8
_BINS = 64


def dominant_colours(colour: Tensor, area: Tensor, crop: Tensor, crops: int) -> Tensor:
    """3×B×3 centres, by k-means over each crop's N×3 superpixel colours, weighted by area.

    Nothing is random: the seeds are the crop's mean colour, and that mean updated by one standard
    deviation each way along the colours' principal axis.
    """
    mean, _ = group_mean(colour, crop, crops, area)
    with torch.no_grad():
        centred = colour - mean[crop]
        products = (centred[:, :, None] * centred[:, None]).flatten(1)
        covariance = group_mean(products, crop, crops, area)[0].view(crops, 3, 3)
        variances, axes = torch.linalg.eigh(covariance.cpu())  # Not every device has a solver.
        spread = axes[..., -1] * variances[:, -1:].clamp(min=0).sqrt()
        spread = torch.where(spread.sum(1, keepdim=True) < 0, -spread, spread).to(colour.device)
    centres = torch.stack([mean - spread, mean, mean + spread])
    for _ in range(_ROUNDS):
        first, second, third = colour_distances(colour.detach(), centres.detach(), crop)
        nearest = torch.where(third < first.minimum(second), 2, (second < first).long())
        updated, held = group_mean(colour, nearest * crops + crop, HYPOTHESES * crops, area)
        centres = torch.where(held[:, None] > 0, updated, centres.flatten(0, 1)).view_as(centres)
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
    level = (values / highest[group] * _BINS).long().clamp(max=_BINS - 1)
    histograms = weights.new_zeros(groups * _BINS).scatter_add(0, group * _BINS + level, weights)
    cut = values.new_tensor(list(map(_otsu_cut, histograms.view(groups, _BINS).cpu().numpy())))
    side = 2 * group + (level >= cut[group])
    moments, _ = group_mean(torch.stack([values, values.square()], 1), side, 2 * groups, weights)
    deviations = (moments[:, 1] - moments[:, 0].square()).clamp(min=0).sqrt()
    return cut / _BINS * highest, deviations.view(groups, 2).mean(1)


def _otsu_cut(histogram: np.ndarray) -> float:
    """In bins. Across an empty stretch of the histogram all cuts tie, and this is its middle."""
    from skimage.filters import threshold_otsu  # Only masks pay for this import.

    filled = np.flatnonzero(histogram)
    if len(filled) < 2:
        return (_BINS + 1) / 2
    below = threshold_otsu(hist=histogram)
    return float(below + 1 + filled[filled > below][0]) / 2
