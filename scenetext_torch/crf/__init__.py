"""Pairwise CRFs: batched loopy belief propagation, and losses. Knows nothing of images."""

from scenetext_torch.crf.beliefs import Beliefs
from scenetext_torch.crf.field import Field
from scenetext_torch.crf.losses import (
    LOSSES,
    UNLABELLED,
    likelihood_loss,
    log_partition,
    marginal_loss,
)
from scenetext_torch.crf.propagation import Schedule, belief_propagation

__all__ = [
    "LOSSES",
    "UNLABELLED",
    "Beliefs",
    "Field",
    "Schedule",
    "belief_propagation",
    "likelihood_loss",
    "log_partition",
    "marginal_loss",
]
