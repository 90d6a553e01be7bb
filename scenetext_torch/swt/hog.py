"""Histograms of oriented gradients."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.ops.gradients import orientation_votes

BINS = 18
LEVELS = (1, 2, 4)
"""Cells per side."""
HOG_SIZE = BINS * sum(cells * cells for cells in LEVELS)
_CACHED_PATCHES = 128
"""In one pass: about what stays in a processor's cache."""
_FINE_CELLS = 8
"""Votes are counted on this finer grid, then shared bilinearly among the cells."""


def hierarchical_hog(patches: Tensor, masks: Tensor | None = None, floor: float = 0.02) -> Tensor:
    """Signed, three-level HOG (Pan et al., fig. 4): N×378, from N×(S+2)×(S+2) grey patches.

    The outer pixels only serve the gradient, which counts where the N×S×S masks are 1. With
    K×N×S×S masks the result is K×N×378. Each level has unit length, unless the patch's contrast
    nears `floor`.
    """
    size = patches.shape[1] - 2
    masks = torch.ones_like(patches[:, 2:, 2:]) if masks is None else masks
    sharing = torch.cat([_sharing(cells, patches) for cells in LEVELS], 1)
    count = _CACHED_PATCHES if patches.is_cpu else max(1, len(patches))
    parts = zip(patches.split(count), masks.split(count, -3), strict=True)
    histograms = torch.cat([_fine_votes(*part) @ sharing for part in parts], -3)
    levels = histograms.split([cells * cells for cells in LEVELS], -1)
    return torch.cat([_normalise(level.flatten(-2), floor * size) for level in levels], -1)


def _fine_votes(patches: Tensor, masks: Tensor) -> Tensor:
    """…×N×bins×fine cells."""
    size, cells = masks.shape[-1], _FINE_CELLS**2
    dx = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
    dy = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]
    lower, lower_share, upper, upper_share = orientation_votes(dx, dy, BINS, 2 * math.pi)
    line = torch.arange(size, device=patches.device) * _FINE_CELLS // size
    cell = (line[:, None] * _FINE_CELLS + line).to(lower)
    votes = patches.new_zeros(*masks.shape[:-2], BINS * cells)
    for bins, shares in ((lower, lower_share), (upper, upper_share)):
        index = cell.add(bins, alpha=cells).long().expand_as(masks)
        votes.scatter_add_(-1, index.flatten(-2), (shares * masks).flatten(-2))
    return votes.unflatten(-1, (BINS, cells))


def _sharing(cells: int, like: Tensor) -> Tensor:
    """Fine cells × cells: bilinear weights."""
    identity = torch.eye(cells * cells, dtype=like.dtype, device=like.device)
    spread = functional.interpolate(
        identity.view(1, -1, cells, cells), _FINE_CELLS, mode="bilinear"
    )
    return spread[0].flatten(1).T


def _normalise(histogram: Tensor, floor: float) -> Tensor:
    """The root of the shares, which tells characters from clutter far better than L2 does."""
    return (histogram / (histogram.sum(-1, keepdim=True) + floor) + 1e-5).sqrt()
