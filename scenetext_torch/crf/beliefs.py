"""What belief propagation found: marginals, and the Bethe estimate of log Z."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from scenetext_torch.crf.field import Field, soft_max


@dataclass(frozen=True)
class Beliefs:
    """The properties are computed when first read."""

    field: Field
    temperature: float
    scores: Tensor
    """K×N log-beliefs, up to a constant for each node. With two labels, N log-odds."""
    messages: Tensor
    """2×K×E, or 2×E log-odds: row 0 arrives at `edges[1]`, and row 1 at `edges[0]`."""
    last_change: Tensor
    """How far each message moved in the last iteration."""

    @property
    def log_odds(self) -> Tensor:
        """N: the log of each node's belief in label 1 over that in label 0."""
        return self.scores if self.scores.ndim == 1 else self.scores[1] - self.scores[0]

    @cached_property
    def log_nodes(self) -> Tensor:
        """N×K: the logarithm of `nodes`, which is finite where that rounds to 0."""
        return self._by_label(self.scores).log_softmax(0).T

    @cached_property
    def nodes(self) -> Tensor:
        """N×K probabilities: marginals, or at temperature 0 the softmax of the max-marginals."""
        return self._by_label(self.scores).softmax(0).T.contiguous()

    @cached_property
    def edges(self) -> Tensor:
        """E×K×K probabilities."""
        return self._edge_scores.softmax(0).T.reshape(self.field.pairwise.shape)

    @cached_property
    def log_partition(self) -> Tensor:
        """Per graph, the Bethe estimate of log Z; at temperature 0, of the best score."""
        scores = self.field.unary.T
        for receivers, own in zip(self.field.edges.flip(0), self.messages, strict=True):
            scores = scores.index_add(1, receivers, self._by_label(own))
        return self.field.total(
            *(soft_max(s, self.temperature) for s in (scores, self._edge_scores))
        )

    @cached_property
    def residual(self) -> Tensor:
        """Per graph, the furthest that any message moved in the last iteration."""
        change = self.last_change.abs().flatten(0, -2).amax(0)
        graph = self.field.graph[self.field.edges[0]]
        return change.new_zeros(self.field.graphs).scatter_reduce(0, graph, change, "amax")

    @cached_property
    def _edge_scores(self) -> Tensor:
        """K²×E. Nodes are normalised first, so that large potentials do not cancel in a sum."""
        scores = self._by_label(self.scores)
        scores = scores - scores.detach().amax(0)
        scores = scores - soft_max(scores, self.temperature)
        of_first, of_second = (
            scores[:, end] - self._by_label(arriving)
            for end, arriving in zip(self.field.edges, self.messages.flip(0), strict=True)
        )
        return (self.field.pairwise.permute(1, 2, 0) + of_first[:, None] + of_second).flatten(0, 1)

    @staticmethod
    def _by_label(scores: Tensor) -> Tensor:
        """With a row for each label, also from log-odds."""
        return torch.stack([torch.zeros_like(scores), scores]) if scores.ndim == 1 else scores
