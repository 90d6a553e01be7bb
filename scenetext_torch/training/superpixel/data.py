"""The word crops that `superpixel_crf` learns from. They are segmented once, and kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from scenetext_torch.crf import UNLABELLED
from scenetext_torch.data.truth import IGNORED, TEXT, WordCrop, word_crops
from scenetext_torch.errors import InputError
from scenetext_torch.ops.groups import group_mean
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.resampling import resize
from scenetext_torch.superpixel.extractor import Extractor, Segmentation
from scenetext_torch.superpixel.features import CropFeatures
from scenetext_torch.training.datamodule import ImageDataModule, SplitName
from scenetext_torch.training.task_data import TaskDataModule


@dataclass(frozen=True)
class LabelledCrops:
    features: CropFeatures
    text: Tensor
    background: Tensor
    """N: the share of each superpixel that is so. The rest of it is ignored."""
    hypothesis: Tensor
    """B: the one nearest to the true text's mean colour."""

    @classmethod
    def of(cls, segmentation: Segmentation, masks: Sequence[np.ndarray]) -> Self:
        regions, features = segmentation.superpixels.regions, segmentation.features
        planes = (torch.from_numpy(np.stack([m == TEXT, m == IGNORED])).float() for m in masks)
        scaled = [
            resize(p, *size) for p, size in zip(planes, segmentation.pictures.sizes, strict=True)
        ]
        text, ignored = regions.pool(ImageBatch.of(scaled).pixels.to(regions.pixel.device)).T
        colour = regions.pool(segmentation.pictures.pixels.detach())
        true_colour, _ = group_mean(colour, features.crop, features.crops, text * regions.area)
        hypothesis = (features.centres - true_colour).norm(dim=2).argmin(0)
        return cls(features, text, 1 - text - ignored, hypothesis)

    @classmethod
    def segmented(cls, model: Extractor, words: Sequence[WordCrop]) -> Self:
        return cls.of(model.segment([word.image for word in words]), [word.mask for word in words])

    @property
    def labels(self) -> Tensor:
        """N: each superpixel's majority label, or `UNLABELLED` where most of it is ignored."""
        ignored = self.text + self.background < 0.5
        return torch.where(ignored, UNLABELLED, (self.text > self.background).long())

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            CropFeatures.join([part.features for part in parts]),
            torch.cat([part.text for part in parts]),
            torch.cat([part.background for part in parts]),
            torch.cat([part.hypothesis for part in parts]),
        )


class SuperpixelDataModule(TaskDataModule):
    """Training batches are `LabelledCrops`; validation batches list segmentations with masks."""

    def __init__(self, images: ImageDataModule, model: Extractor, batch_size: int) -> None:
        super().__init__(images)
        self.model, self.batch_size = model, batch_size

    @cached_property
    def training_crops(self) -> list[WordCrop]:
        return self._crops("training")

    @cached_property
    @torch.no_grad()
    def training_set(self) -> list[LabelledCrops]:
        return [LabelledCrops.segmented(self.model, [own]) for own in self.training_crops]

    @cached_property
    @torch.no_grad()
    def validation_set(self) -> list[tuple[Segmentation, np.ndarray]]:
        return [(self.model.segment([own.image]), own.mask) for own in self._crops("validation")]

    def train_dataloader(self) -> DataLoader[LabelledCrops]:
        return self.shuffled(self.training_set, self.batch_size, LabelledCrops.join)

    def val_dataloader(self) -> DataLoader[tuple[Segmentation, np.ndarray]]:
        return DataLoader(cast(Any, self.validation_set), self.batch_size, collate_fn=list)

    def _crops(self, split: SplitName) -> list[WordCrop]:
        crops = [crop for found in self.prepared(split, word_crops) for crop in found]
        if not crops:
            raise InputError(
                f"{self.model.name} needs stroke masks, and {self.images.name} has none for {split}"
            )
        return crops
