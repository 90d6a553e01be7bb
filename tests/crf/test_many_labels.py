from itertools import product

import pytest
import torch
from torch.testing import assert_close

from scenetext_torch.crf import Field, Schedule, belief_propagation, likelihood_loss, marginal_loss

TREE = torch.tensor([[0, 2, 1, 4], [1, 1, 3, 3]])


def potentials(labels, scale=1.0, edges=TREE, dtype=torch.float64):
    generator = torch.Generator().manual_seed(labels)
    shapes = (5, labels), (edges.shape[1], labels, labels)
    return [
        (scale * torch.randn(s, generator=generator)).to(dtype).requires_grad_() for s in shapes
    ]


def enumerated(unary, pairwise):
    states = torch.tensor(list(product(range(unary.shape[1]), repeat=5)))
    pairs = pairwise[torch.arange(4), states[:, TREE[0]], states[:, TREE[1]]]
    return states, unary[torch.arange(5), states].double().sum(1) + pairs.double().sum(1)


@pytest.mark.parametrize("labels", [3, 5])
@pytest.mark.parametrize("scale", [1.0, 30.0])
@pytest.mark.parametrize("temperature", [0, 0.5, 1])
def test_beliefs_are_exact_on_a_tree(labels, scale, temperature):
    unary, pairwise = potentials(labels, scale)
    states, scores = enumerated(unary, pairwise)

    def top(values):
        return temperature * (values / temperature).logsumexp(0) if temperature else values.max()

    def chances(column, count):
        return torch.stack([top(scores[column == k]) for k in range(count)]).softmax(0)

    beliefs = belief_propagation(unary, TREE, pairwise, 80, temperature=temperature)
    assert_close(beliefs.nodes, torch.stack([chances(own, labels) for own in states.T]))
    pairs = (labels * states[:, TREE[0]] + states[:, TREE[1]]).T
    assert_close(beliefs.edges.flatten(1), torch.stack([chances(own, labels**2) for own in pairs]))
    assert_close(beliefs.log_partition[0], top(scores))
    assert beliefs.residual.item() < 1e-9


def test_forbidden_labels_and_pairs_in_float32():
    unary, pairwise = (own.detach() for own in potentials(4, dtype=torch.float32))
    unary[1, 0] = pairwise[0, 2] = pairwise[2, :, 1] = -1e4
    states, scores = enumerated(unary, pairwise)
    beliefs = belief_propagation(unary, TREE, pairwise, 6, 0)
    expected = torch.einsum("s,snk->nk", scores.softmax(0), torch.eye(4).double()[states])
    assert_close(beliefs.nodes, expected.float(), atol=2e-3, rtol=0)


@pytest.mark.parametrize(("temperature", "scale"), [(1, 1), (1, 20), (0.5, 1), (0, 1)])
def test_gradcheck_on_loops(temperature, scale):
    edges = torch.combinations(torch.arange(4)).T

    def outputs(unary, pairwise):
        beliefs = belief_propagation(unary, edges, pairwise, 4, 0.3, temperature)
        return beliefs.nodes, beliefs.edges, beliefs.log_partition

    assert torch.autograd.gradcheck(outputs, potentials(3, scale, edges))


@pytest.mark.parametrize("labels", [[0, 2, 1, 3, 3], [3, -1, 0, -1, 2]])
def test_both_losses_equal_enumeration(labels):
    inputs, labels, exact = potentials(4), torch.tensor(labels), Schedule(6, 0)
    field = Field(inputs[0], TREE, inputs[1], torch.zeros(5, dtype=torch.long), 1)
    states, scores = enumerated(*inputs)
    fitting = ((states == labels) | (labels < 0)).all(1)
    chance = scores.softmax(0) @ (states == labels).double()
    for loss, expected in (
        (likelihood_loss, scores.logsumexp(0) - scores[fitting].logsumexp(0)),
        (marginal_loss, -chance[labels >= 0].log().sum()),
    ):
        found = loss(field, labels, exact)[0]
        assert_close(found, expected)
        assert_close(
            *(torch.autograd.grad(v, inputs, retain_graph=True) for v in (found, expected))
        )


def test_no_edges():
    unary = torch.randn(3, 4)
    beliefs = belief_propagation(unary, torch.zeros(2, 0), torch.zeros(0, 4, 4))
    assert_close(beliefs.nodes, unary.softmax(1))
    assert_close(beliefs.log_partition, unary.logsumexp(1).sum()[None])
    assert beliefs.residual.tolist() == [0]
