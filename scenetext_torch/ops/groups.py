"""Means over groups of rows."""

import numpy as np
import torch
from torch import Tensor


def group_mean(
    values: Tensor, group: Tensor, count: int, weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The count×C means of M×C values, and each group's weight. An empty group's mean is 0.

    >>> group_mean(torch.tensor([[1.0], [2.0], [6.0]]), torch.tensor([0, 0, 2]), 3)[0].T
    tensor([[1.5000, 0.0000, 6.0000]])
    """
    if weights is None:
        mass = torch.bincount(group, minlength=count)
    else:
        mass = weights.new_zeros(count).scatter_add(0, group, weights)
        values = values * weights[:, None]
    # Scattering along the last dimension is several times faster than adding short rows.
    totals = values.new_zeros(values.shape[1], count)
    totals = totals.scatter_add(1, group.expand(values.shape[1], -1), values.T)
    return totals.T / (mass + (mass == 0))[:, None], mass


def mean_of_own_group(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each row of M or M×C floats on the host, the mean over its group."""
    rows = torch.from_numpy(values[:, None] if values.ndim == 1 else values)
    means, _ = group_mean(rows, torch.from_numpy(group), int(group.max(initial=0)) + 1)
    return means.numpy()[group].reshape(values.shape)
