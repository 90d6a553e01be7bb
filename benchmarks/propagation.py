"""Belief propagation beside PGMax, on one graph, for `speed.py`."""

from collections.abc import Callable

import numpy as np
import torch

from scenetext_torch.crf import belief_propagation

ITERATIONS, DAMPING = 20, 0.5
Graph = tuple[np.ndarray, np.ndarray, np.ndarray]


def random_graph(nodes: int, labels: int = 2) -> Graph:
    """Unary potentials, three edges for each node, and pairwise potentials."""
    chance = np.random.default_rng(0)
    first = np.arange(nodes).repeat(3)
    steps = chance.integers(1, 10, 3 * nodes) + np.tile([0, 10, 20], nodes)
    unary = chance.normal(size=(nodes, labels))
    pairwise = chance.normal(size=(3 * nodes, labels, labels)) / 2
    return unary.astype("f4"), np.stack([first, (first + steps) % nodes]), pairwise.astype("f4")


def ours(graph: Graph, *, gradient: bool) -> Callable[[], np.ndarray]:
    """Gives the marginals, or the gradient of their squares in the unary potentials."""
    unary, edges, pairwise = map(torch.from_numpy, graph)
    potentials = unary.requires_grad_(gradient), pairwise.requires_grad_(gradient)

    def run() -> np.ndarray:
        nodes = belief_propagation(unary, edges, pairwise, ITERATIONS, DAMPING).nodes
        return (
            torch.autograd.grad(nodes.square().sum(), potentials)[0] if gradient else nodes
        ).numpy()

    return run


def pgmax(graph: Graph, *, gradient: bool) -> Callable[[], np.ndarray]:
    import jax.extend.backend
    from pgmax import fgraph, fgroup, infer, vgroup

    jax.lib.xla_bridge = jax.extend.backend  # PGMax 0.6.1 looks for it under its old name.
    unary, edges, pairwise = graph
    variables = vgroup.NDVarArray(num_states=unary.shape[1], shape=(len(unary),))
    factor_graph = fgraph.FactorGraph(variable_groups=variables)
    ends = [[variables[a], variables[b]] for a, b in edges.T.tolist()]
    factors = fgroup.PairwiseFactorGroup(variables_for_factors=ends, log_potential_matrix=pairwise)
    factor_graph.add_factors(factors)
    propagation = infer.build_inferer(factor_graph.bp_state, backend="bp")

    def marginals(unary: np.ndarray, pairwise: np.ndarray) -> jax.Array:
        start = propagation.init(
            evidence_updates={variables: unary}, log_potentials_updates={factors: pairwise}
        )
        end = propagation.run(start, num_iters=ITERATIONS, damping=DAMPING, temperature=1.0)
        return infer.get_marginals(propagation.get_beliefs(end))[variables]

    slopes = jax.grad(lambda *potentials: (marginals(*potentials) ** 2).sum(), (0, 1))
    compiled = jax.jit(slopes if gradient else lambda *potentials: (marginals(*potentials),))
    arguments = jax.device_put((unary, pairwise))
    return lambda: np.asarray(jax.block_until_ready(compiled(*arguments))[0])
