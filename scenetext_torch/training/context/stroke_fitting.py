"""Fits the superpixel CRF alone, on crops that are segmented once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from scenetext_torch.context.model import ContextCrf
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import WordCrop, word_crops
from scenetext_torch.training.context.config import ContextConfig
from scenetext_torch.training.context.data import training_words, whole_scenes
from scenetext_torch.training.datamodule import ImageDataModule
from scenetext_torch.training.superpixel.data import LabelledCrops
from scenetext_torch.training.superpixel.losses import choice_losses, labelling_losses

_WORDS_OF_A_SCENE = 2


def stroke_losses(
    model: ContextCrf, crops: LabelledCrops, config: ContextConfig
) -> tuple[Tensor, Tensor]:
    """The mean loss of θ and the choice of colour, and θ's for each crop."""
    each = labelling_losses(model.superpixel_potentials, crops, config.loss, config.propagation)
    return (each + choice_losses(model, crops)).mean(), each


def labelled(model: ContextCrf, words: Sequence[WordCrop]) -> LabelledCrops:
    segmentation = model.segment([word.image for word in words])
    return LabelledCrops.of(segmentation, [word.mask for word in words])


def fit_strokes(
    model: ContextCrf, images: ImageDataModule, config: ContextConfig, rng: Rng
) -> None:
    own, words = config.strokes, training_words(images)
    for drawn in map(word_crops, whole_scenes(config.scenes, own.rendered_scenes, rng)):
        words += rng.sample(drawn, min(_WORDS_OF_A_SCENE, len(drawn)))
    with torch.no_grad():
        crops = [labelled(model, [word]) for word in words]
    weights = [*model.superpixel_potentials.parameters(), *model.choice.parameters()]
    optimizer = torch.optim.Adam(weights, own.learning_rate)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, own.steps)
    for _ in range(own.steps):
        batch = LabelledCrops.join(rng.choices(crops, k=own.batch_size))
        optimizer.zero_grad()
        stroke_losses(model, batch, config)[0].backward()
        optimizer.step()
        scheduler.step()
