"""The graphs of candidates that `swt_crf` learns from. They are computed once, and kept."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, cast

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from scenetext_torch.data.lines import by_words
from scenetext_torch.data.rendering import RenderedScenes
from scenetext_torch.data.truth import Sample, Samples, Truth
from scenetext_torch.detection.pool import CandidatePool
from scenetext_torch.swt.model import SwtCrf, SwtImage, SwtSettings
from scenetext_torch.training.datamodule import DatasetDataModule, ImageDataModule, SplitName
from scenetext_torch.training.swt.config import SwtConfig
from scenetext_torch.training.swt.graphs import LabelledGraphs
from scenetext_torch.training.task_data import TaskDataModule


@dataclass
class ImageGraphs:
    """An image's candidates. Only the recovered ones depend on the weights."""

    truth: Truth
    size: tuple[int, int]
    pool: CandidatePool | None
    """Kept only where recovery needs the pixels."""
    first: LabelledGraphs
    last: LabelledGraphs
    """The first and the last round of inference."""

    @classmethod
    @torch.no_grad()
    def of(
        cls, model: SwtCrf, prepared: SwtImage, truth: Truth, *, recovering: bool = True
    ) -> Self:
        pool = model.propose([prepared])
        graph = LabelledGraphs.of(pool.candidates, truth, model.settings.influence)
        kept = pool if recovering and model.settings.rounds > 1 else None
        return cls(Truth(truth.words), prepared.size, kept, graph, graph)

    @torch.no_grad()
    def recover(self, model: SwtCrf) -> None:
        if self.pool is not None:
            candidates = model.infer_with_recovery(self.pool)[0].candidates
            self.last = LabelledGraphs.of(candidates, self.truth, model.settings.influence)


class SwtDataModule(TaskDataModule):
    """Training batches are `LabelledGraphs`, and validation batches are lists of `ImageGraphs`."""

    def __init__(self, images: ImageDataModule, model: SwtCrf, config: SwtConfig) -> None:
        super().__init__(images)
        self.model, self.batch_size, self.supplements = model, config.batch_size, config.supplements
        self._recovered_with: dict[str, Tensor] = {}
        """The weights and thresholds that last recovered the training candidates."""

    @cached_property
    def training_set(self) -> list[ImageGraphs]:
        examples = self._examples("training")
        if self._recovered_with:  # A resumed run takes up the candidates that it had.
            earlier = copy.deepcopy(self.model)
            earlier.load_state_dict(self._recovered_with, strict=False)
            for example in examples:
                example.recover(earlier)
        return examples

    @cached_property
    def supplementary_set(self) -> list[ImageGraphs]:
        """Further images for the weights alone: the decisions follow the main set's labels."""
        config = self.supplements
        sets = [
            DatasetDataModule(name, Path(config.root, name)).dataset("training")
            for name in config.sets
        ]
        if config.rendered_scenes:
            seed = f"supplement {self.images.seed}"
            sets.append(RenderedScenes(config.scenes.renderer(), seed, config.rendered_scenes))
        return [own for samples in sets for own in self._examples("training", samples)]

    @cached_property
    def validation_set(self) -> list[ImageGraphs]:
        return self._examples("validation")

    def recover(self) -> None:
        """Refreshes the training images' recovered candidates, with the present weights."""
        for example in self.training_set:
            example.recover(self.model)
        state = self.model.state_dict().items()
        self._recovered_with = {k: v.clone() for k, v in state if not k.startswith("recogniser.")}

    def train_dataloader(self) -> DataLoader[LabelledGraphs]:
        return self.shuffled(
            self.training_set + self.supplementary_set, self.batch_size, _both_rounds
        )

    def val_dataloader(self) -> DataLoader[ImageGraphs]:
        """Every process validates on all images, so that all fit the same thresholds."""
        return DataLoader(cast(Any, self.validation_set), self.batch_size, collate_fn=list)

    def state_dict(self) -> dict[str, Any]:
        return {"recovered_with": self._recovered_with}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._recovered_with = state_dict["recovered_with"]

    def _examples(self, split: SplitName, others: Samples | None = None) -> list[ImageGraphs]:
        prepare = partial(_prepare, self.model.settings, split == "training")
        items = self.prepared(split, prepare, others)
        return [ImageGraphs.of(self.model, *item, recovering=others is None) for item in items]


def _prepare(settings: SwtSettings, training: bool, sample: Sample) -> tuple[SwtImage, Truth]:
    return SwtImage.of(sample.image, settings), (by_words(sample) if training else sample).truth


def _both_rounds(examples: Sequence[ImageGraphs]) -> LabelledGraphs:
    recovered = [example.last for example in examples if example.last is not example.first]
    return LabelledGraphs.join([example.first for example in examples] + recovered)
