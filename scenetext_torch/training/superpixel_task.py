"""Learns θ of Cho et al.'s extractor."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader

from scenetext_torch.data.truth import Sample
from scenetext_torch.data.word_crops import WordCrop, word_crops
from scenetext_torch.errors import InputError
from scenetext_torch.images import to_host_bytes
from scenetext_torch.metrics import PixelScore
from scenetext_torch.models.checkpoint import load
from scenetext_torch.models.superpixel_crf import SuperpixelCrf
from scenetext_torch.training.fit_context import fit_context
from scenetext_torch.training.superpixel_loss import LabelledCrops, crop_losses
from scenetext_torch.training.task import Potentials, Task


class SuperpixelTask(Task):
    model: SuperpixelCrf

    def __init__(self, config: dict[str, Any], potentials: Potentials = None) -> None:
        super().__init__(config, potentials)
        self.score = PixelScore(sync_on_compute=False)
        self._training: list[LabelledCrops] = []
        self._validation: list[tuple[Any, WordCrop]] = []

    @cached_property
    def _training_crops(self) -> list[WordCrop]:
        return self._crops("training")

    def fit_features(self, folder: Path) -> None:
        recipe = self.recipe["context"]
        if recipe["refit"]:
            crops, seed = self._training_crops, self.data.seed
            fit_context(self.model, crops, recipe["stumps"], recipe["pixels"], seed)
        else:
            self.model.context.load_state_dict(load(SuperpixelCrf.name).context.state_dict())

    @torch.no_grad()
    def on_fit_start(self) -> None:
        cut = self.model.cut
        self._training = [LabelledCrops.of(cut([c.image]), [c.mask]) for c in self._training_crops]
        self._validation = [(cut([crop.image]), crop) for crop in self._crops("validation")]

    def train_dataloader(self) -> DataLoader[int]:
        return self.indices(len(self._training_crops), shuffle=True)

    def val_dataloader(self) -> DataLoader[int]:
        return self.indices(len(self._validation), shuffle=False)

    def training_step(self, batch: list[int]) -> Tensor:
        crops = LabelledCrops.join([self._training[index] for index in batch])
        potentials = self.model.superpixel_potentials
        losses = crop_losses(potentials, crops, self.recipe["loss"], self.schedule)
        # Only 12 of the 16 θ are independent, and the penalty settles the rest.
        penalty = self.recipe["l2"] * sum(theta.square().sum() for theta in potentials.parameters())
        # The protocol averages over crops, so a large crop counts no more than a small one.
        return self.report(losses, crops.features.crop.bincount().reciprocal()) + penalty

    def validation_step(self, batch: list[int]) -> None:
        for cut, crop in (self._validation[index] for index in batch):
            self.score.update(self.model.masks(cut, [crop.mask.shape])[0], crop.mask)

    def on_validation_epoch_end(self) -> None:
        self.log_validation(float(self.score.compute()["f"]))
        self.score.reset()

    def draw(self, sample: Sample) -> Image.Image | None:
        crops = [crop.image for crop in word_crops(sample)]
        if not crops:
            return None
        crop = max(crops, key=Tensor.numel)
        mask = np.dstack([self.model.extract(crop)[0] * np.uint8(255)] * 3)
        return Image.fromarray(np.vstack([to_host_bytes(crop), mask]))

    def _crops(self, part: str) -> list[WordCrop]:
        crops = [crop for found in self.examples(part, _listed_crops) for crop in found]
        if not crops:
            name = self.data.config["name"]
            raise InputError(
                f"{self.model.name} needs stroke masks, and {name} has none for {part}"
            )
        return crops


def _listed_crops(sample: Sample) -> list[WordCrop]:
    return list(word_crops(sample))
