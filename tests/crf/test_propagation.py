import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from scenetext_torch.crf import belief_propagation

SEEDS, NODES = st.integers(0, 10_000), st.integers(2, 8)


def tree(seed, nodes, scale=1.0, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    parents = [int(torch.randint(child, (), generator=generator)) for child in range(1, nodes)]
    edges = torch.tensor([parents, list(range(1, nodes))])
    edges = torch.where(torch.rand(nodes - 1, generator=generator) < 0.5, edges, edges.flip(0))
    unary = scale * torch.randn(nodes, 2, generator=generator, dtype=dtype)
    return unary, edges, scale * torch.randn(nodes - 1, 2, 2, generator=generator, dtype=dtype)


def loops(seed, nodes, coupling):
    generator = torch.Generator().manual_seed(seed)
    edges = torch.combinations(torch.arange(nodes)).T
    pairwise = coupling * torch.randn(edges.shape[1], 2, 2, generator=generator).double()
    return torch.randn(nodes, 2, generator=generator).double(), edges, pairwise


@given(SEEDS, NODES)
def test_sum_product_is_exact_on_trees(enumerate_labellings, seed, nodes):
    graph = tree(seed, nodes, 2.0)
    labels, scores = enumerate_labellings(*graph)
    chance, states = scores.softmax(0), torch.eye(2).double()[labels]
    beliefs = belief_propagation(*graph, iterations=nodes, damping=0)
    first, second = states[:, graph[1][0]], states[:, graph[1][1]]
    assert_close(beliefs.nodes, torch.einsum("s,sna->na", chance, states))
    assert_close(beliefs.edges, torch.einsum("s,sea,seb->eab", chance, first, second))
    assert_close(beliefs.log_partition, scores.logsumexp(0, keepdim=True))
    assert beliefs.residual.item() < 1e-9


@given(SEEDS, NODES, st.sampled_from([0, 0.3, 2.0]))
def test_other_temperatures_are_exact_on_trees(enumerate_labellings, seed, nodes, temperature):
    graph = tree(seed, nodes, 2.0)
    labels, scores = enumerate_labellings(*graph)

    def top(values):
        return temperature * (values / temperature).logsumexp(0) if temperature else values.max()

    beliefs = belief_propagation(*graph, iterations=120, temperature=temperature)
    tops = torch.tensor([[top(scores[column == k]) for k in (0, 1)] for column in labels.T])
    assert_close(beliefs.nodes, tops.softmax(1))
    assert_close(beliefs.log_partition[0], top(scores))
    if temperature == 0:
        assert beliefs.nodes.argmax(1).tolist() == labels[scores.argmax()].tolist()


@given(SEEDS)
def test_weak_loops_are_close(enumerate_labellings, seed):
    graph = loops(seed, 6, 0.1)
    labels, scores = enumerate_labellings(*graph)
    beliefs = belief_propagation(*graph, iterations=40)
    assert_close(beliefs.nodes[:, 1], scores.softmax(0) @ labels.double(), atol=3e-3, rtol=0)
    assert_close(beliefs.log_partition[0], scores.logsumexp(0), atol=5e-3, rtol=0)


@pytest.mark.parametrize("scale", [8.0, 30.0, 300.0, 1e4])
@pytest.mark.parametrize("seed", range(4))
def test_extreme_potentials_in_float32(enumerate_labellings, seed, scale):
    unary, edges, pairwise = tree(seed, 7, scale, torch.float32)
    labels, scores = enumerate_labellings(unary, edges, pairwise)
    odds = [scores[c == 1].logsumexp(0) - scores[c == 0].logsumexp(0) for c in labels.T]
    beliefs = belief_propagation(unary.requires_grad_(), edges, pairwise.requires_grad_(), 7, 0)
    assert_close(beliefs.log_odds.double(), torch.stack(odds), atol=scale * 1e-5, rtol=1e-5)
    assert_close(beliefs.log_partition[0].double(), scores.logsumexp(0), atol=scale * 1e-5, rtol=0)
    (beliefs.log_partition.sum() + beliefs.nodes[:, 1].sum()).backward()
    assert unary.grad.isfinite().all() and pairwise.grad.isfinite().all()


@pytest.mark.parametrize(("temperature", "coupling"), [(1, 1), (1, 0), (1, 30), (0.5, 1), (0, 1)])
def test_gradcheck(temperature, coupling):
    unary, edges, pairwise = loops(1, 4, coupling)

    def outputs(unary, pairwise):
        beliefs = belief_propagation(unary, edges, pairwise, 5, 0.3, temperature)
        return beliefs.nodes, beliefs.edges, beliefs.log_partition

    assert torch.autograd.gradcheck(outputs, (unary.requires_grad_(), pairwise.requires_grad_()))


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_batch_equals_its_graphs_alone(temperature):
    graphs = [loops(0, 5, 1.0), tree(1, 3, 100.0), loops(2, 4, 2.0)]
    edges = torch.cat([g[1] + first for g, first in zip(graphs, (0, 5, 8), strict=True)], 1)
    unary, pairwise = (torch.cat([g[part] for g in graphs]) for part in (0, 2))
    index = torch.arange(3).repeat_interleave(torch.tensor([5, 3, 4]))
    batch = belief_propagation(unary, edges, pairwise, 6, temperature=temperature, graph=index)
    alone = [belief_propagation(*g, 6, temperature=temperature) for g in graphs]
    for name in ("nodes", "edges", "log_partition", "residual"):
        assert_close(getattr(batch, name), torch.cat([getattr(one, name) for one in alone]))


@pytest.mark.parametrize("nodes", [0, 1, 3])
@pytest.mark.parametrize("temperature", [0, 1])
def test_no_edges(nodes, temperature):
    unary = torch.randn(nodes, 2, requires_grad=True)
    no_edges = torch.zeros(2, 0, dtype=torch.long), torch.zeros(0, 2, 2)
    beliefs = belief_propagation(unary, *no_edges, temperature=temperature)
    assert_close(beliefs.nodes, unary.softmax(1))
    expected = unary.logsumexp(1) if temperature else unary.amax(1)
    assert_close(beliefs.log_partition, expected.sum()[None])
    assert beliefs.residual.tolist() == [0]
    beliefs.log_partition.sum().backward()
    assert_close(unary.grad.sum(1), torch.ones(nodes))


def test_damping_is_the_old_share():
    graph = tree(0, 2)
    whole, damped = (belief_propagation(*graph, 1, damping).messages for damping in (0, 0.8))
    assert_close(damped, 0.2 * whole)


def test_half_precision_is_raised():
    unary, edges, pairwise = tree(0, 5, dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        beliefs = belief_propagation(unary, edges, pairwise)
    assert_close(beliefs.nodes, belief_propagation(unary.float(), edges, pairwise.float()).nodes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": torch.tensor([[0], [2]])}, "two different nodes"),
        ({"edges": torch.tensor([[1], [1]])}, "two different nodes"),
        ({"unary": torch.full((2, 2), -torch.inf)}, "finite"),
        ({"pairwise": torch.zeros(2, 2)}, "1×2×2"),
        ({"graph": torch.tensor([0, 1])}, "two graphs"),
        ({"damping": 1}, "damping"),
    ],
)
def test_bad_arguments(change, message):
    arguments = dict(zip(("unary", "edges", "pairwise"), tree(0, 2), strict=True))
    with pytest.raises(ValueError, match=message):
        belief_propagation(**(arguments | change))
