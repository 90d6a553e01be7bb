"""Image gradients."""

import torch
from torch import Tensor


def orientation_votes(dx: Tensor, dy: Tensor, bins: int, period: float) -> tuple[Tensor, ...]:
    """Each gradient's two nearest bins, and its magnitude's share for each: (bin, share) twice."""
    squared = dx * dx + dy * dy
    flat = squared < 1e-10
    # atan2 and sqrt have no gradient at zero.
    position = torch.atan2(dy, dx + flat) * (bins / period) + bins
    magnitude = (squared + flat).sqrt() * ~flat
    lower = position.detach().floor()
    upper_share = magnitude * (position - lower)
    lower = lower - bins * (lower >= bins)
    upper = (lower + 1) * (lower < bins - 1)
    return lower, magnitude - upper_share, upper, upper_share
