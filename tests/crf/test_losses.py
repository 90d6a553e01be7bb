import pytest
import torch
from torch.testing import assert_close

from scenetext_torch.crf import LOSSES, Field, Schedule, likelihood_loss, marginal_loss

EXACT = Schedule(6, damping=0)
EDGES = torch.tensor([[0, 1, 1, 3], [1, 2, 3, 4]])


def field(unary, edges, pairwise):
    return Field(unary, edges, pairwise, torch.zeros(len(unary), dtype=torch.long), 1)


def same_with_gradients(found, expected, inputs):
    assert_close(found.sum(), expected.to(found), atol=1e-5, rtol=1e-5)
    gradients = (torch.autograd.grad(value.sum(), inputs) for value in (found, expected))
    assert_close(*gradients, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("labels", [[0, 1, 1, 0, 1], [0, -1, 1, -1, -1], [-1] * 5])
def test_both_losses_equal_enumeration(enumerate_labellings, labels):
    inputs = torch.randn(5, 2, requires_grad=True), torch.randn(4, 2, 2, requires_grad=True)
    graph, labels = (inputs[0], EDGES, inputs[1]), torch.tensor(labels)

    states, scores = enumerate_labellings(*graph)
    fitting = ((states == labels) | (labels < 0)).all(1)
    expected = scores.logsumexp(0) - scores[fitting].logsumexp(0)
    same_with_gradients(likelihood_loss(field(*graph), labels, EXACT), expected, inputs)

    chance = enumerate_labellings(*graph)[1].softmax(0) @ (states == labels).double()
    expected = -(chance[labels >= 0].log() * (1 + 2 * labels[labels >= 0])).sum()
    same_with_gradients(marginal_loss(field(*graph), labels, EXACT, weight=3), expected, inputs)


@pytest.mark.parametrize("name", LOSSES)
def test_empty_graphs_cost_nothing(name):
    unary, none = torch.zeros(0, 2, requires_grad=True), torch.zeros(0, dtype=torch.long)
    empty = Field(unary, none.view(2, 0), torch.zeros(0, 2, 2), none, 3)
    loss = LOSSES[name](empty, none, Schedule())
    loss.sum().backward()
    assert loss.tolist() == [0, 0, 0]


@pytest.mark.parametrize(("weight", "wrong"), [(0.2, False), (4.0, True)])
def test_a_negative_loss_marks_the_wrong_fixed_point_of_a_clique(
    enumerate_labellings, weight, wrong
):
    edges = torch.combinations(torch.arange(8)).T
    unary = weight * torch.tensor([[1.0, 0.0]] * 8)
    pairwise = weight * torch.tensor([[0.5, 0.0], [0.0, 1.0]]).expand(28, 2, 2)
    labels = torch.ones(8, dtype=torch.long)
    scores = enumerate_labellings(unary, edges, pairwise)[1]
    loss = likelihood_loss(field(unary, edges, pairwise), labels, Schedule(60)).item()
    if wrong:
        assert loss == pytest.approx(-24, abs=0.1)
    else:
        assert loss == pytest.approx((scores.logsumexp(0) - scores[-1]).item(), abs=0.05)
