"""Fits the superpixel CRF alone, on crops that are segmented once."""

import torch

from scenetext_torch.context.model import ContextCrf
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import word_crops
from scenetext_torch.training.context.config import ContextConfig
from scenetext_torch.training.context.data import training_words, whole_scenes
from scenetext_torch.training.datamodule import ImageDataModule
from scenetext_torch.training.superpixel.data import LabelledCrops
from scenetext_torch.training.superpixel.losses import stroke_losses

_WORDS_OF_A_SCENE = 2


def fit_strokes(
    model: ContextCrf, images: ImageDataModule, config: ContextConfig, rng: Rng
) -> None:
    own, words = config.strokes, training_words(images)
    for drawn in map(word_crops, whole_scenes(config.scenes, own.rendered_scenes, rng)):
        words += rng.sample(drawn, min(_WORDS_OF_A_SCENE, len(drawn)))
    with torch.no_grad():
        crops = [LabelledCrops.segmented(model, [word]) for word in words]
    weights = [*model.superpixel_potentials.parameters(), *model.choice.parameters()]
    optimizer = torch.optim.Adam(weights, own.learning_rate)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, own.steps)
    for _ in range(own.steps):
        batch = LabelledCrops.join(rng.choices(crops, k=own.batch_size))
        optimizer.zero_grad()
        stroke_losses(model, batch, config.loss, config.propagation)[0].backward()
        optimizer.step()
        scheduler.step()
