"""A batch of graphs with their potentials."""

from dataclasses import dataclass

from torch import Tensor

LARGEST_EXPONENT = 40.0
"""Below this, exp of a potential, its reciprocal and their gradients all stay inside float32."""


@dataclass(frozen=True)
class Field:
    """The disjoint union of some pairwise random fields, whose nodes have K labels."""

    unary: Tensor
    """N×K log-potentials."""
    edges: Tensor
    """2×E node indices; each pair once."""
    pairwise: Tensor
    """E×K×K log-potentials, indexed by the labels of `edges[0]`, then `edges[1]`."""
    graph: Tensor
    """N: the graph that each node belongs to."""
    graphs: int
    """How many graphs there are, empty ones included."""

    def total(self, per_node: Tensor, per_edge: Tensor | None = None) -> Tensor:
        """Sums values of nodes (N), and of edges (E), within each graph."""
        if per_edge is not None:
            per_node = per_node.index_add(0, self.edges[0], per_edge)
        return per_node.new_zeros(self.graphs).index_add(0, self.graph, per_node)

    def expected_score(self, nodes: Tensor, edges: Tensor) -> Tensor:
        """Each graph's mean score under N×K and E×K×K probabilities."""
        return self.total((self.unary * nodes).sum(1), (self.pairwise * edges).sum((1, 2)))

    def score(self, labels: Tensor) -> Tensor:
        """Each graph's score (its negated energy) for one label per node."""
        labels = labels.long()
        pairs = self.unary.shape[1] * labels[self.edges[0]] + labels[self.edges[1]]
        return self.total(
            self.unary.gather(1, labels[:, None])[:, 0],
            self.pairwise.flatten(1).gather(1, pairs[:, None])[:, 0],
        )


def soft_max(scores: Tensor, temperature: float) -> Tensor:
    """Over the first axis: log-sum-exp at temperature 1, and the maximum at 0."""
    if temperature == 0:
        return scores.amax(0)
    return temperature * (scores / temperature).logsumexp(0)
