"""Probabilities on the host."""

import numpy as np
from numpy.typing import ArrayLike


def sigmoid(log_odds: ArrayLike) -> np.ndarray:
    """In double precision, and without overflow."""
    return (1 + np.tanh(np.asarray(log_odds, float) / 2)) / 2
