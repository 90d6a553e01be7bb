"""Chooses a threshold in one pass over sorted scores."""

from collections.abc import Callable

import torch
from torch import Tensor


def best_cut(scores: Tensor, merit: Callable[[Tensor], Tensor]) -> Tensor:
    """The best of all cuts. From the order of falling scores, `merit` rates each first 1, 2, …."""
    scores, order = scores.sort(descending=True)
    below = torch.cat([scores[1:], scores[-1:] - 2e-3])
    best = merit(order).masked_fill(scores == below, -torch.inf).argmax()  # Ties are not cut.
    return (scores[best] + below[best]) / 2
