"""The losses of the superpixel CRF, for each crop."""

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.crf import Schedule, likelihood_loss
from scenetext_torch.ops.groups import group_mean
from scenetext_torch.superpixel.extractor import Extractor
from scenetext_torch.superpixel.potentials import SuperpixelPotentials
from scenetext_torch.training.superpixel.data import LabelledCrops


def stroke_losses(
    model: Extractor, crops: LabelledCrops, loss: str, schedule: Schedule
) -> tuple[Tensor, Tensor]:
    """The mean loss of θ and the choice of colour, and θ's for each crop."""
    each = labelling_losses(model.superpixel_potentials, crops, loss, schedule)
    return (each + choice_losses(model, crops)).mean(), each


def labelling_losses(
    potentials: SuperpixelPotentials, crops: LabelledCrops, loss: str, schedule: Schedule
) -> Tensor:
    """B, under the true hypothesis. Each is a mean, so a large crop counts like a small one.

    `likelihood` is the paper's. `marginal` and `soft_f` compare the beliefs with the true pixels,
    and are differentiated through propagation.
    """
    field = potentials(crops.features.under(crops.hypothesis[None]))
    if loss == "likelihood":
        return likelihood_loss(field, crops.labels, schedule) / field.graph.bincount()
    log_odds = schedule(field).log_odds[None]
    if loss == "soft_f":
        return 1 - pixel_f(log_odds.sigmoid(), crops)[0]
    surprise = crops.text * functional.softplus(-log_odds)
    return _by_area(surprise + crops.background * functional.softplus(log_odds), crops)[0]


def choice_losses(model: Extractor, crops: LabelledCrops) -> Tensor:
    """B: the F that prediction's rule is expected to lose against the best hypothesis."""
    labels, odds = model.label(crops.features)
    f = pixel_f(labels.to(odds), crops)
    return (odds.softmax(0) * (f.amax(0) - f)).sum(0)


def pixel_f(text: Tensor, crops: LabelledCrops) -> Tensor:
    """K×B, from K×N probabilities of text."""
    sizes = _by_area(text * (crops.text + crops.background) + crops.text, crops)
    return 2 * _by_area(text * crops.text, crops) / torch.clamp(sizes, 1e-6)


def _by_area(values: Tensor, crops: LabelledCrops) -> Tensor:
    features = crops.features
    return group_mean(values.T, features.crop, features.crops, features.area)[0].T
