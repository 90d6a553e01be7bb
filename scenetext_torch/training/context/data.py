"""What one step of training `context_crf` sees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from scenetext_torch.context.model import ContextCrf, ContextSettings
from scenetext_torch.data.augmentation import RENDERED, MixedCrops, turned
from scenetext_torch.data.lines import by_words
from scenetext_torch.data.rendering import Renderer
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import Sample, TrueWord, Truth, WordCrop, word_crops
from scenetext_torch.detection.pool import PreparedImage
from scenetext_torch.ops.geometry import shift
from scenetext_torch.ops.transfers import PackedTensors
from scenetext_torch.training.config import SceneConfig
from scenetext_torch.training.context.config import ContextConfig
from scenetext_torch.training.context.dense_targets import DenseTargets, batch_targets
from scenetext_torch.training.datamodule import ImageDataModule
from scenetext_torch.training.task_data import TaskDataModule
from scenetext_torch.training.workers import worker_options

_MOST_CROPS = 400
_LARGEST_WORD_CROP = 30_000
_LONGEST_SIDE = 768
"""Of a photograph's main view in a step."""


@dataclass(frozen=True)
class Step:
    images: list[PreparedImage]
    truths: list[Truth]
    """Crops first, then one whole photograph."""
    dense: DenseTargets | None
    """Of the crops."""
    words: list[WordCrop]
    rendered: tuple[int, ...] = ()
    """Which of the crops are rendered."""
    seed: int = 0
    """For what the step itself draws, so that a resumed run draws the same."""


@dataclass(frozen=True)
class Steps(Dataset[Step]):
    """Each step depends only on the crops' seed and its index."""

    model: ContextCrf
    source: MixedCrops
    words: list[WordCrop]
    crops: int
    dense: bool

    def __getitem__(self, index: int) -> Step:
        rng = Rng(f"{self.source.seed} step {index}")
        crops = [self.source[index * self.crops + k] for k in range(self.crops)]
        images = [replace(self.model.prepare(crop.image, 1), further_passes=()) for crop in crops]
        truths = [crop.truth for crop in crops]
        dense = batch_targets(crops) if self.dense else None

        # Only a whole photograph shows how the scales and the second look really meet.
        shares, sets = zip(*self.source.real, strict=True)
        samples = rng.choices(sets, shares)[0]
        whole = by_words(samples[rng.randrange(len(samples))])
        scale = self.model.settings.scales.main_scale(whole.image) * rng.log_uniform(0.6, 1.1)
        whole = _window(rng, whole, round(_LONGEST_SIDE / scale))
        if rng.bernoulli(0.2):
            whole = turned(whole, rng.uniform(-1.6, 1.6))
        words = rng.sample(self.words, min(1, len(self.words)))
        images.append(self.model.prepare(whole.image, scale, tiled=False))
        rendered = tuple(k for k, crop in enumerate(crops) if crop.name == RENDERED)
        return Step(images, [*truths, whole.truth], dense, words, rendered, rng.getrandbits(32))


def _window(rng: Rng, sample: Sample, side: int) -> Sample:
    """At most `side` pixels each way, around one of the words."""
    size, words = np.array(sample.image.shape[:0:-1]), sample.truth.words
    if size.max() <= side:
        return sample
    centre = rng.choice(words).quad.mean(0) if words else size / 2
    corner = centre - side / 2 + rng.noise(2) * side / 8
    left, top = corner.clip(0, (size - side).clip(0)).astype(int).tolist()
    truth = Truth(tuple(word.warped(shift(-left, -top)) for word in words))
    return Sample(sample.name, sample.image[:, top : top + side, left : left + side], truth)


def training_words(images: ImageDataModule) -> list[WordCrop]:
    """The crops of words that the superpixel CRF learns from, out of the sets that have masks."""
    masked = (own for _, own in images.crop_sources() if own[0].truth.mask is not None)
    return [crop for part in masked for k in range(len(part)) for crop in word_crops(part[k])]


class ContextDataModule(TaskDataModule):
    """Training batches are `Step`s, and validation batches list images with their words."""

    def __init__(
        self, images: ImageDataModule, settings: ContextSettings, config: ContextConfig
    ) -> None:
        super().__init__(images)
        self.config = config
        self.model = ContextCrf(settings)
        """On the host, for the workers: `prepare` needs only its settings."""

    @cached_property
    def crops(self) -> MixedCrops:
        return mixed_crops(self.images, self.config.scenes, "crf")

    @cached_property
    def words(self) -> list[WordCrop]:
        return [own for own in training_words(self.images) if own.mask.size <= _LARGEST_WORD_CROP]

    def train_dataloader(self) -> DataLoader[Step]:
        config, workers = self.config, self.images.workers
        steps = config.steps_per_epoch * self.world[1]
        dense = self.epoch >= config.fixed_network_epochs
        source = Steps(self.model, self.crops, self.words, config.batch_size, dense)
        own = self.own_share(range(self.epoch * steps, (self.epoch + 1) * steps))
        collate = PackedTensors.of if workers else None
        return DataLoader(source, None, sampler=own, **worker_options(workers), collate_fn=collate)

    def val_dataloader(self) -> DataLoader[Any]:
        """Every process validates on all images."""
        samples = self.images.dataset("validation")
        return self.images.transformed(samples, partial(_with_words, self.model))


def mixed_crops(images: ImageDataModule, scenes: SceneConfig, purpose: str) -> MixedCrops:
    return MixedCrops(scenes.renderer(), f"{purpose} {images.seed}", 10**9, images.crop_sources())


def whole_scenes(scenes: SceneConfig, count: int, rng: Rng) -> Iterator[Sample]:
    """In the style of the rendered crops, but larger, and with no text cut off."""
    style = replace(scenes.style, height=320, width=448, smallest=9, largest=100, cropped=False)
    renderer = replace(scenes, style=style).renderer()
    return (renderer.render(rng, RENDERED) for _ in range(count))


def validation_crops(images: ImageDataModule, renderer: Renderer) -> dict[str, MixedCrops]:
    """One crop for each validation image, up to a limit, and as many rendered ones."""
    samples = images.dataset("validation")
    crops = partial(MixedCrops, renderer, "validation", min(len(samples), _MOST_CROPS))
    return {"validation": crops([(1, samples)]), "rendered": crops([])}


def _with_words(model: ContextCrf, sample: Sample) -> tuple[PreparedImage, tuple[TrueWord, ...]]:
    return model.prepare(sample.image), sample.truth.words
