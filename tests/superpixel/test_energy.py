import numpy as np
import pytest
import torch
from skimage.filters import threshold_otsu
from sklearn.cluster import KMeans
from torch.testing import assert_close

from scenetext_torch.crf import Schedule, likelihood_loss
from scenetext_torch.superpixel.colours import dominant_colours, otsu
from scenetext_torch.superpixel.features import PAIRWISE_FEATURES, UNARY_FEATURES, CropFeatures
from scenetext_torch.superpixel.potentials import SuperpixelPotentials
from scenetext_torch.training.superpixel.data import LabelledCrops
from scenetext_torch.training.superpixel.losses import crop_losses

TREE = torch.tensor([[0, 0, 1, 3, 3], [1, 2, 3, 4, 5]])
LOOPS = torch.cat([TREE, torch.tensor([[1, 2, 4], [2, 3, 5]])], 1)
LABELS = torch.tensor([0, 1, 1, 0, 0, 1])


def problem(edges, hypotheses):
    potentials = SuperpixelPotentials(UNARY_FEATURES, PAIRWISE_FEATURES)
    for theta in potentials.parameters():
        theta.data.uniform_(-0.3, 1)
    crop, colour = torch.zeros(6, dtype=torch.long), torch.rand(hypotheses, 2, 6)
    separation, centres = torch.rand(4, edges.shape[1]), torch.rand(hypotheses, 1, 3)
    return potentials, CropFeatures(crop, edges, colour, torch.rand(6), separation, centres)


def feature_sums(features, hypothesis, nodes, edges):
    """The paper's 16 features, summed under probabilities of each label and pair of labels."""
    unary = [features.colour[hypothesis], torch.stack([features.context, 1 - features.context])]
    sums = [(values[label] * nodes[:, label]).sum() for values in unary for label in (0, 1)]
    for d in features.separation:
        mixed = edges[:, 0, 1] + edges[:, 1, 0]
        sums += [d @ edges[:, 0, 0], (1 - d) @ mixed, d @ edges[:, 1, 1]]
    return torch.stack(sums)


def observed(features, hypothesis, labels):
    nodes = torch.eye(2)[labels]
    first, second = nodes[features.edges]
    return feature_sums(features, hypothesis, nodes, first[:, :, None] * second[:, None])


def gradient(loss, potentials):
    parts = torch.autograd.grad(loss.sum(), list(potentials.parameters()))
    return torch.cat([part.flatten() for part in parts])


def test_the_gradient_is_the_papers_formula():
    potentials, features = problem(LOOPS, 1)
    field, schedule = potentials(features), Schedule(4)
    beliefs = schedule(field)
    expected = observed(features, 0, LABELS) - feature_sums(
        features, 0, beliefs.nodes, beliefs.edges
    )
    found = gradient(likelihood_loss(field, LABELS, schedule), potentials)
    assert len(found) == 16
    assert_close(found, expected, atol=1e-5, rtol=0)


def test_loss_and_gradient_over_three_hypotheses_equal_enumeration_on_a_tree():
    potentials, features = problem(TREE, 3)
    theta = torch.cat([part.flatten() for part in potentials.parameters()])
    states = torch.cartesian_prod(*[torch.arange(2)] * 6)
    energies = torch.stack([observed(features, h, s) for h in range(3) for s in states]) @ theta
    exact = observed(features, 2, LABELS) @ theta + (-energies).logsumexp(0)
    crops = LabelledCrops(features, LABELS, torch.tensor([2]))
    loss = crop_losses(potentials, crops, "likelihood", Schedule(6, damping=0))
    assert_close(loss[0], exact, atol=1e-5, rtol=0)
    assert_close(gradient(loss, potentials), gradient(exact, potentials), atol=1e-5, rtol=0)


def test_dominant_colours_are_scikit_learns_for_each_crop():
    crop, area = torch.arange(120) % 2, torch.randint(1, 9, (120,))
    palettes = torch.rand(2, 1, 3) * 0.2 + torch.tensor([0.0, 0.35, 0.7])[:, None]
    colour = palettes[crop, torch.arange(120) % 3] + 0.03 * torch.randn(120, 3)
    found = dominant_colours(colour, area, crop, 2)
    for index in range(2):
        own = crop == index
        centres = (
            KMeans(3, n_init=5, random_state=0).fit(colour[own], None, area[own]).cluster_centers_
        )
        assert found[:, index].numpy() == pytest.approx(centres[centres.sum(1).argsort()], abs=1e-5)


def test_otsu_is_scikit_images_for_each_group():
    values = torch.cat([torch.randn(3000) + 4, 1.5 * torch.randn(2000) + 9]).abs()
    weights, scales = torch.randint(1, 4, (5000,)), torch.tensor([1.0, 0.1])
    group = torch.arange(2).repeat_interleave(5000)
    threshold, sigma = otsu(values.repeat(2) * scales[group], weights.repeat(2), group, 2)
    pixels = values.repeat_interleave(weights).numpy()
    cut = threshold_otsu(pixels)
    assert (threshold / scales).tolist() == pytest.approx([cut] * 2, abs=float(pixels.max()) / 64)
    spread = np.mean([pixels[pixels <= cut].std(), pixels[pixels > cut].std()])
    assert (sigma / scales).tolist() == pytest.approx([spread] * 2, rel=0.02)
