"""Loopy belief propagation, from sum-product to max-product."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from scenetext_torch.crf.beliefs import Beliefs
from scenetext_torch.crf.binary import BinaryMessages
from scenetext_torch.crf.categorical import CategoricalMessages
from scenetext_torch.crf.field import Field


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
        kind = BinaryMessages if field.unary.shape[1] == 2 else CategoricalMessages
        passing = kind(field, self.temperature)
        messages = previous = passing.start
        scores = passing.evidence
        for _ in range(self.iterations):
            previous, messages = (
                messages,
                passing.send(scores, messages).lerp_(messages, self.damping),
            )
            scores = passing.receive(messages)
            if self.tolerance and ((messages - previous).abs() < self.tolerance).all():
                break
        return Beliefs(field, self.temperature, scores, messages, (messages - previous).detach())


def belief_propagation(
    unary: Tensor,
    edges: Tensor,
    pairwise: Tensor,
    iterations: int = 20,
    damping: float = 0.5,
    temperature: float = 1.0,
    graph: Tensor | None = None,
) -> Beliefs:
    """Beliefs of a pairwise CRF, differentiable in both potentials.

    Args:
        unary: N×K finite log-potentials, for K labels.
        edges: 2×E node indices that list each pair once.
        pairwise: E×K×K finite log-potentials; `[e, a, b]` scores label a at `edges[0, e]` with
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
    labels = unary.shape[1] if unary.ndim == 2 else 0
    if labels < 2 or edges.shape[:-1] != (2,):
        raise ValueError(
            f"unary must be N×K with K ≥ 2 and edges 2×E, not {unary.shape} and {edges.shape}"
        )
    if pairwise.shape != (edges.shape[1], labels, labels):
        raise ValueError(
            f"pairwise must be {edges.shape[1]}×{labels}×{labels}, not {pairwise.shape}"
        )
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
