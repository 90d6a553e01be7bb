"""Learns θ of Cho et al.'s extractor."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytorch_lightning as pl
from PIL import Image
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from scenetext_torch.data.truth import Sample, word_crops
from scenetext_torch.inference.checkpoint import load
from scenetext_torch.metrics import PixelScore
from scenetext_torch.ops.resampling import to_host_bytes
from scenetext_torch.superpixel.extractor import Segmentation
from scenetext_torch.superpixel.model import SuperpixelCrf
from scenetext_torch.training.callbacks import StopOnSmallGradient
from scenetext_torch.training.config import TrainingConfig
from scenetext_torch.training.datamodule import ImageDataModule
from scenetext_torch.training.superpixel.adaboost import fit_context
from scenetext_torch.training.superpixel.data import LabelledCrops, SuperpixelDataModule
from scenetext_torch.training.superpixel.losses import stroke_losses
from scenetext_torch.training.task import Task


@dataclass(frozen=True)
class AdaBoostConfig:
    refit: bool
    stumps: PositiveInt
    pixels: PositiveInt


@dataclass(frozen=True)
class SuperpixelConfig(TrainingConfig):
    """`configs/model/superpixel_crf.yaml` has the values, and explains them."""

    loss: Literal["soft_f", "marginal", "likelihood"]
    gradient_tolerance: NonNegativeFloat | None
    l2: NonNegativeFloat
    context: AdaBoostConfig


class SuperpixelTask(Task):
    model_name, Config = SuperpixelCrf.name, SuperpixelConfig
    model: SuperpixelCrf
    config: SuperpixelConfig

    def datamodule(self, images: ImageDataModule) -> SuperpixelDataModule:
        return SuperpixelDataModule(images, self.model, self.config.batch_size)

    def protocol(self, images: ImageDataModule) -> str:
        return "pixels"

    def unused_settings(self, *, initialised: bool, epochs: int | None) -> dict[str, str]:
        if initialised:
            return {"context": "init= gives the context feature"}
        reason = "without refit, the context feature is the shipped one"
        return (
            {}
            if self.config.context.refit
            else {"context.stumps": reason, "context.pixels": reason}
        )

    def initialise(self, data: SuperpixelDataModule) -> None:
        config, seed = self.config.context, data.images.seed
        if config.refit:
            fit_context(self.model, data.training_crops, config.stumps, config.pixels, seed)
        else:
            self.model.context.load_state_dict(load("superpixel_crf").context.state_dict())

    def configure_callbacks(self) -> list[pl.Callback]:
        tolerance = self.config.gradient_tolerance
        return [StopOnSmallGradient(tolerance)] if tolerance else []

    def training_step(self, crops: LabelledCrops) -> Tensor:
        config, potentials = self.config, self.model.superpixel_potentials
        loss, each = stroke_losses(self.model, crops, config.loss, config.propagation)
        # Some sums of θ change no labelling, and the penalty settles those.
        penalty = config.l2 * sum(theta.square().sum() for theta in potentials.parameters())
        return self.log_loss(loss, each) + penalty

    def on_validation_epoch_start(self) -> None:
        self.score = PixelScore(sync_on_compute=False)

    def validation_step(self, batch: list[tuple[Segmentation, np.ndarray]]) -> None:
        for segmentation, mask in batch:
            self.score.update(self.model.masks(segmentation, [mask.shape])[0], mask)

    def on_validation_epoch_end(self) -> None:
        self.log_validation(float(self.score.compute()["f"]))

    def draw(self, sample: Sample) -> Image.Image | None:
        crops = [crop.image for crop in word_crops(sample)]
        if not crops:
            return None
        crop = max(crops, key=Tensor.numel)
        mask = np.dstack([self.model.extract(crop)[0] * np.uint8(255)] * 3)
        return Image.fromarray(np.vstack([to_host_bytes(crop), mask]))
