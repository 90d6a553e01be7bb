"""Loopy belief propagation on binary labels, from sum-product to max-product.

A message is one log-odds number. Messages lie in a 2×E tensor: row 0 runs from `edges[0]` to
`edges[1]`, and row 1 runs back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from scenetext_torch.crf.field import Field

# exp(coupling), its reciprocal and their gradients all stay inside float32 below this.
_LARGEST_EXPONENTIATED_COUPLING = 40.0


@dataclass(frozen=True)
class Beliefs:
    """What propagation found. The properties are computed when first read."""

    field: Field
    temperature: float
    log_odds: Tensor
    """N: the log of each node's belief in label 1 over that in label 0."""
    messages: Tensor
    """2×E log-odds: row 0 arrives at `edges[1]`, and row 1 at `edges[0]`."""
    last_change: Tensor
    """2×E: how far each message moved in the last iteration."""

    @cached_property
    def nodes(self) -> Tensor:
        """N×2 probabilities: marginals, or at temperature 0 the softmax of the max-marginals."""
        return torch.stack([-self.log_odds, self.log_odds], 1).sigmoid()

    @cached_property
    def edges(self) -> Tensor:
        """E×2×2 probabilities."""
        return self._edge_scores.softmax(0).T.reshape(-1, 2, 2)

    @cached_property
    def log_partition(self) -> Tensor:
        """Per graph, the Bethe estimate of log Z; at temperature 0, of the best score."""
        unary = self.field.unary
        incoming = _gather_messages(torch.zeros_like(self.log_odds), self.field, self.messages)
        node_scores = torch.stack([unary[:, 0], unary[:, 1] + incoming])
        return self.field.total(self._soft_max(node_scores), self._soft_max(self._edge_scores))

    @cached_property
    def residual(self) -> Tensor:
        """Per graph, the furthest that any message moved in the last iteration."""
        change = self.last_change.abs().amax(0)
        graph = self.field.graph[self.field.edges[0]]
        return change.new_zeros(self.field.graphs).scatter_reduce(0, graph, change, "amax")

    @cached_property
    def _edge_scores(self) -> Tensor:
        """4×E. Nodes are normalised first, so that large potentials do not cancel in a sum."""
        zero = torch.zeros_like(self.log_odds)
        off = -self._soft_max(torch.stack([zero, self.log_odds]))
        on = -self._soft_max(torch.stack([zero, -self.log_odds]))
        first, second = self.field.edges
        of_first = torch.stack([off[first], on[first] - self.messages[1]])
        of_second = torch.stack([off[second], on[second] - self.messages[0]])
        return (self.field.pairwise.permute(1, 2, 0) + of_first[:, None] + of_second).flatten(0, 1)

    def _soft_max(self, scores: Tensor) -> Tensor:
        if self.temperature == 0:
            return scores.amax(0)
        return self.temperature * (scores / self.temperature).logsumexp(0)


@dataclass(frozen=True)
class Schedule:
    """How to propagate. Without a tolerance, no graph's result depends on its batch."""

    iterations: int = 20
    damping: float = 0.5
    """The old message's share."""
    temperature: float = 1.0
    """1 is sum-product, and 0 is max-product."""
    tolerance: float = 0.0
    """Stop early once no message moves by this much."""

    def __post_init__(self) -> None:
        if self.iterations < 0 or not 0 <= self.damping < 1 or not self.temperature >= 0:
            raise ValueError(f"need iterations ≥ 0, 0 ≤ damping < 1 and temperature ≥ 0: {self}")

    def __call__(self, field: Field) -> Beliefs:
        dtype = torch.promote_types(field.unary.dtype, field.pairwise.dtype)
        dtype = torch.promote_types(dtype, torch.float32)
        field = replace(field, unary=field.unary.to(dtype), pairwise=field.pairwise.to(dtype))
        evidence = field.unary[:, 1] - field.unary[:, 0]
        update = _message_update(field.pairwise, self.temperature)
        receivers = field.edges.flip(0).flatten()

        messages = previous = evidence.new_zeros(field.edges.shape)
        log_odds = evidence
        for _ in range(self.iterations):
            # torch spreads a gather over its threads by rows, and an index_select not at all.
            cavity = log_odds.expand(2, -1).gather(1, field.edges).sub_(messages.flip(0))
            previous, messages = messages, update(cavity).lerp_(messages, self.damping)
            log_odds = evidence.scatter_add(0, receivers, messages.flatten())
            if self.tolerance and ((messages - previous).abs() < self.tolerance).all():
                break
        return Beliefs(field, self.temperature, log_odds, messages, (messages - previous).detach())


def belief_propagation(
    unary: Tensor,
    edges: Tensor,
    pairwise: Tensor,
    iterations: int = 20,
    damping: float = 0.5,
    temperature: float = 1.0,
    graph: Tensor | None = None,
) -> Beliefs:
    """Beliefs of a binary pairwise CRF, differentiable in both potentials.

    Args:
        unary: N×2 finite log-potentials.
        edges: 2×E node indices that list each pair once.
        pairwise: E×2×2 finite log-potentials; `[e, a, b]` scores label a at `edges[0, e]` with
            label b at `edges[1, e]`.
        iterations: Parallel updates of all messages.
        damping: The old message's share of each update.
        temperature: 1 is sum-product, and 0 is max-product.
        graph: N indices, for a batch that is the disjoint union of its graphs.

    >>> unary = torch.tensor([[0.0, 2.0], [0.0, 0.0]])
    >>> beliefs = belief_propagation(unary, torch.tensor([[0], [1]]), 3 * torch.eye(2)[None])
    >>> [round(p, 2) for p in beliefs.nodes[:, 1].tolist()]
    [0.88, 0.84]
    """
    if unary.shape[1:] != (2,) or edges.shape[:-1] != (2,):
        raise ValueError(f"unary must be N×2 and edges 2×E, not {unary.shape} and {edges.shape}")
    if pairwise.shape != (edges.shape[1], 2, 2):
        raise ValueError(f"pairwise must be {edges.shape[1]}×2×2, not {pairwise.shape}")
    edges = edges.long()
    if ((edges < 0) | (edges >= len(unary)) | (edges[0] == edges[1])).any():
        raise ValueError(f"each edge must join two different nodes out of {len(unary)}")
    if not (unary.isfinite().all() and pairwise.isfinite().all()):
        raise ValueError("potentials must be finite; forbid a label with a score such as -1e4")
    if graph is None:
        graph = edges.new_zeros(len(unary))
    elif graph.shape != (len(unary),) or (graph[edges[0]] != graph[edges[1]]).any():
        raise ValueError("graph must give one index per node, and no edge may join two graphs")
    graphs = int(graph.max()) + 1 if len(graph) else 1
    field = Field(unary, edges, pairwise, graph.long(), graphs)
    return Schedule(iterations, damping, temperature)(field)


def _gather_messages(start: Tensor, field: Field, messages: Tensor) -> Tensor:
    return start.scatter_add(0, field.edges.flip(0).flatten(), messages.flatten())


def _message_update(pairwise: Tensor, temperature: float) -> Callable[[Tensor], Tensor]:
    """The map from the senders' cavity log-odds to new messages, both 2×E.

    A message is a smooth step of its cavity: it starts at `floor`, and rises or falls by the
    edge's coupling. Written so, nothing large is subtracted, whatever the potentials.
    """
    (p00, p01), (p10, p11) = (row.unbind(1) for row in pairwise.unbind(1))
    floor = torch.stack([p01 - p00, p10 - p00])
    coupling = p11 + p00 - p01 - p10
    sign = (coupling >= 0).to(coupling.dtype) * 2 - 1
    height = sign * coupling
    shift = floor.flip(0) + (coupling - height) / 2

    if temperature == 0:
        start, zero = shift + height, torch.zeros_like(height)
        return lambda cavity: floor.addcmul(sign, (cavity + start).clamp(zero, height))

    height, shift, scale = height / temperature, shift / temperature, sign * temperature
    if not (height > _LARGEST_EXPONENTIATED_COUPLING).any():
        gain = height.exp()
        one = torch.ones_like(gain)

        def step(position: Tensor) -> Tensor:
            return torch.lerp(one, gain, position.sigmoid_()).log()
    else:

        def step(position: Tensor) -> Tensor:
            return torch.logaddexp(logsigmoid(-position), height + logsigmoid(position))

    return lambda cavity: floor.addcmul(scale, step(shift.add(cavity, alpha=1 / temperature)))
