"""Image gradients."""

import torch
from torch import Tensor


def orientation_votes(dx: Tensor, dy: Tensor, bins: int, period: float) -> tuple[Tensor, ...]:
    """Each gradient's two nearest bins, and its magnitude's share for each: (bin, share) twice."""
    squared = torch.addcmul(dx * dx, dy, dy)
    # atan2 and sqrt have no gradient at zero.
    flat = (squared.detach() < 1e-10).to(squared.dtype)
    position = torch.atan2(dy, dx + flat) * (bins / period)
    magnitude = (squared + flat).sqrt() * (1 - flat)
    lower = position.detach().floor()
    upper_share = magnitude * (position - lower)
    return _wrapped(lower, bins), magnitude - upper_share, _wrapped(lower + 1, bins), upper_share


def _wrapped(whole: Tensor, bins: int) -> Tensor:
    """The remainder of whole numbers, twice as fast as `%` gives it."""
    return whole.sub(whole.add(0.5).div_(bins).floor_(), alpha=bins)
