import copy

import numpy as np
import pytest
import torch
from skimage.filters import threshold_otsu
from sklearn.cluster import KMeans
from torch.testing import assert_close
from torchvision.transforms.functional import to_tensor

from scenetext_torch.crf import Schedule, likelihood_loss
from scenetext_torch.metrics.scores import pixel_metrics
from scenetext_torch.superpixel.colours import dominant_colours, otsu
from scenetext_torch.superpixel.features import PAIRWISE_FEATURES, UNARY_FEATURES, CropFeatures
from scenetext_torch.superpixel.potentials import SuperpixelPotentials
from scenetext_torch.training.superpixel.data import LabelledCrops
from scenetext_torch.training.superpixel.losses import choice_losses, labelling_losses

TREE = torch.tensor([[0, 0, 1, 3, 3], [1, 2, 3, 4, 5]])
LOOPS = torch.cat([TREE, torch.tensor([[1, 2, 4], [2, 3, 5]])], 1)
LABELS = torch.tensor([0, 1, 1, 0, 0, 1])


def problem(edges, hypotheses, unary=("colour", "context"), size_power=0):
    potentials = SuperpixelPotentials(unary, PAIRWISE_FEATURES, size_power)
    for theta in potentials.parameters():
        theta.data.uniform_(-0.3, 1)
    crop, colour = torch.zeros(6, dtype=torch.long), torch.rand(hypotheses, 2, 6)
    separation, centres = torch.rand(4, edges.shape[1]), torch.rand(hypotheses, 1, 3)
    sizes = 2 * torch.rand(6), 2 * torch.rand(edges.shape[1]), torch.tensor([3.0, 0, 0, 1, 2, 0])
    papers = crop, edges, colour, torch.rand(6), separation, centres
    return potentials, CropFeatures(*papers, *torch.rand(2, hypotheses, 6), *sizes)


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


def energy(potentials, features, hypothesis, labels):
    """Term by term, with every feature and the weights of size."""
    total = 0
    for node, label in enumerate(labels.tolist()):
        context, contrast = features.context[node], features.contrast[hypothesis, node]
        values = [features.colour[hypothesis, label, node], abs(label - context)]
        values = torch.stack([*values, abs(label - contrast), torch.tensor(1.0)])
        total += features.area[node] ** 0.5 * potentials.unary_theta[:, label] @ values
    for edge, both in enumerate(labels[features.edges].sum(0).tolist()):
        d = features.separation[:, edge]
        weights = features.length[edge] ** 0.5 * potentials.pairwise_theta[:, both]
        total += weights @ (1 - d if both == 1 else d)
    return total


@pytest.mark.parametrize("loss", ["likelihood", "marginal", "soft_f"])
def test_each_loss_and_its_gradient_equal_enumeration_on_a_tree(loss):
    potentials, features = problem(TREE, 3, UNARY_FEATURES, 0.5)
    states = torch.cartesian_prod(*[torch.arange(2)] * 6)
    energies = torch.stack([energy(potentials, features, 2, state) for state in states])
    sure, area = (-energies).softmax(0) @ states.float(), features.area
    text = 0.1 + 0.7 * LABELS
    exact = {
        "likelihood": (energy(potentials, features, 2, LABELS) + (-energies).logsumexp(0)) / 6,
        "marginal": -area @ (text * sure.log() + (1 - text) * (1 - sure).log()) / area.sum(),
        "soft_f": 1 - 2 * area @ (sure * text) / (area @ (sure + text)),
    }[loss]
    crops = LabelledCrops(features, text, 1 - text, torch.tensor([2]))
    found = labelling_losses(potentials, crops, loss, Schedule(99, damping=0, tolerance=1e-7))
    assert_close(found[0], exact, atol=1e-5, rtol=0)
    assert_close(gradient(found, potentials), gradient(exact, potentials), atol=1e-5, rtol=0)


def test_the_choice_loss_is_what_prediction_loses(extractor, sign):
    image, _, ink = sign([("Up", 4, 0)], size=(80, 64))
    model, truth = copy.deepcopy(extractor), np.array(ink).astype(np.uint8)
    crops = LabelledCrops.of(model.segment([to_tensor(image)]), [truth])
    losses, figures = [], []
    for factor in (1000, -1):  # Sure of its choice, and then sure of the worst.
        model.choice.weights.data *= factor
        losses.append(choice_losses(model, crops).item())
        figures.append(pixel_metrics(model.extract(image)[0], truth)["f"])
    assert losses == pytest.approx([0, figures[0] - figures[1]], abs=1e-4) and losses[1] > 0.5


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
