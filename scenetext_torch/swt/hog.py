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
_FINE_CELLS = 8
"""Votes are counted on this finer grid, then shared bilinearly among the cells."""


def hierarchical_hog(patches: Tensor, masks: Tensor | None = None, floor: float = 0.02) -> Tensor:
    """Signed, three-level HOG (Pan et al., fig. 4): N×378, from N×(S+2)×(S+2) grey patches.

    The outer pixels only serve the gradient, which counts where the N×S×S masks are 1. Each
    level has unit length, unless the patch's contrast nears `floor`.
    """
    size = patches.shape[1] - 2
    dx = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
    dy = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]
    if masks is not None:
        dx, dy = dx * masks, dy * masks
    lower, lower_share, upper, upper_share = orientation_votes(dx, dy, BINS, 2 * math.pi)

    line = torch.arange(size, device=patches.device) * _FINE_CELLS // size
    cell = line[:, None] * _FINE_CELLS + line
    votes = patches.new_zeros(len(patches), BINS * _FINE_CELLS**2)
    for bins, shares in ((lower, lower_share), (upper, upper_share)):
        index = (bins * _FINE_CELLS**2 + cell).long()
        votes = votes.scatter_add(1, index.flatten(1), shares.flatten(1))

    sharing = torch.cat([_sharing(cells, votes) for cells in LEVELS], 1)
    histograms = votes.view(-1, BINS, _FINE_CELLS**2) @ sharing
    levels = histograms.split([cells * cells for cells in LEVELS], 2)
    return torch.cat([_normalise(level.flatten(1), floor * size) for level in levels], 1)


def _sharing(cells: int, like: Tensor) -> Tensor:
    """Fine cells × cells: bilinear weights."""
    identity = torch.eye(cells * cells, dtype=like.dtype, device=like.device)
    spread = functional.interpolate(
        identity.view(1, -1, cells, cells), _FINE_CELLS, mode="bilinear"
    )
    return spread[0].flatten(1).T


def _normalise(histogram: Tensor, floor: float) -> Tensor:
    """The root of the shares, which tells characters from clutter far better than L2 does."""
    return (histogram / (histogram.sum(1, keepdim=True) + floor) + 1e-5).sqrt()
