"""Losses of a field against labels. Each gives one value per graph."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from scenetext_torch.crf.field import Field
from scenetext_torch.crf.propagation import Schedule

UNLABELLED = -1
"""The label of a node that stays in the graph, but whose truth is unknown."""

# Rules a label out, yet is finite: log-sum-exp over nothing but −∞ has a NaN gradient.
_FORBIDDEN = 1e6


def log_partition(field: Field, schedule: Schedule) -> Tensor:
    """The Bethe estimate of log Z, whose gradient is the features expected under the beliefs."""
    with torch.no_grad():
        beliefs = schedule(field)
        value, nodes, edges = beliefs.log_partition, beliefs.nodes, beliefs.edges
    expected = field.expected_score(nodes, edges)
    return value + (expected - expected.detach())


def clamped_log_partition(field: Field, labels: Tensor, schedule: Schedule) -> Tensor:
    """log Z over the labellings that agree with the known labels."""
    if not (labels == UNLABELLED).any():
        return field.score(labels)
    wrong = labels[:, None] != torch.arange(field.unary.shape[1], device=labels.device)
    wrong &= labels[:, None] != UNLABELLED
    return log_partition(replace(field, unary=field.unary - _FORBIDDEN * wrong), schedule)


def likelihood_loss(field: Field, labels: Tensor, schedule: Schedule) -> Tensor:
    """Negative log-likelihood: log Z, less log Z with the known labels clamped.

    The true value is never negative. A negative one shows that propagation has settled on a
    poor fixed point, as it can on a strongly coupled clique.
    """
    return log_partition(field, schedule) - clamped_log_partition(field, labels, schedule)


def marginal_loss(field: Field, labels: Tensor, schedule: Schedule, weight: float = 1) -> Tensor:
    """Cross-entropy of the labelled nodes' beliefs, differentiated through the iterations.

    Nodes of any label but 0 count `weight` times.
    """
    entropy = -schedule(field).log_nodes.gather(1, labels.long().clamp(min=0)[:, None])[:, 0]
    return field.total(entropy * ((labels == 0) + weight * (labels > 0)))


LOSSES: dict[str, Callable[[Field, Tensor, Schedule], Tensor]] = {
    "likelihood": likelihood_loss,
    "marginal": marginal_loss,
}
