"""A batch of graphs with their potentials."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Field:
    """The disjoint union of some binary pairwise random fields."""

    unary: Tensor
    """N×2 log-potentials."""
    edges: Tensor
    """2×E node indices; each pair once."""
    pairwise: Tensor
    """E×2×2 log-potentials, indexed by the labels of `edges[0]`, then `edges[1]`."""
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
        """Each graph's mean score under N×2 and E×2×2 probabilities."""
        return self.total((self.unary * nodes).sum(1), (self.pairwise * edges).sum((1, 2)))

    def score(self, labels: Tensor) -> Tensor:
        """Each graph's score (its negated energy) for one label per node."""
        labels = labels.long()
        pairs = 2 * labels[self.edges[0]] + labels[self.edges[1]]
        return self.total(
            self.unary.gather(1, labels[:, None])[:, 0],
            self.pairwise.flatten(1).gather(1, pairs[:, None])[:, 0],
        )
