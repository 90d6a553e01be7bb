"""What one step of training `context_crf` sees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from scenetext_torch.data.crops import RENDERED, MixedCrops
from scenetext_torch.data.lines import by_words
from scenetext_torch.data.rendering.chance import Chance
from scenetext_torch.data.truth import Sample, Truth
from scenetext_torch.data.turning import turned
from scenetext_torch.data.word_crops import WordCrop, word_crops
from scenetext_torch.geometry import shift
from scenetext_torch.models.context_crf import ContextCrf
from scenetext_torch.models.detector import Prepared
from scenetext_torch.training.dense_targets import DenseTargets, dense_targets

_LARGEST_WORD_CROP = 30_000
_LONGEST_SIDE = 768
"""Of a photograph's main view in a step."""


class DenseExample(NamedTuple):
    image: Tensor
    targets: DenseTargets


@dataclass(frozen=True)
class DenseExamples(Dataset[DenseExample]):
    """For the network alone."""

    crops: MixedCrops

    def __getitem__(self, index: int) -> DenseExample:
        crop = self.crops[index]
        return DenseExample(crop.image, dense_targets(crop.truth, *crop.image.shape[1:]))


@dataclass(frozen=True)
class Step:
    images: list[Prepared]
    truths: list[Truth]
    """Crops first, then whole photographs."""
    dense: DenseTargets | None
    """Of the crops."""
    words: list[WordCrop]
    rendered: tuple[int, ...] = ()
    """Which of the crops are rendered."""


@dataclass(frozen=True)
class Steps(Dataset[Step]):
    """Each step depends only on the crops' seed and its index."""

    model: ContextCrf
    source: MixedCrops
    words: list[WordCrop]
    crops: int
    dense: bool

    def __getitem__(self, index: int) -> Step:
        chance = Chance(f"{self.source.seed} step {index}")
        crops = [self.source[index * self.crops + k] for k in range(self.crops)]
        images = [self.model.prepare(crop.image, scale=1) for crop in crops]
        truths = [crop.truth for crop in crops]
        dense = None
        if self.dense:
            parts = [dense_targets(crop.truth, *crop.image.shape[1:]) for crop in crops]
            dense = DenseTargets(*map(torch.stack, zip(*parts, strict=True)))

        # Only a whole photograph shows how the scales and the second look really meet.
        shares, sets = zip(*self.source.real, strict=True)
        samples = chance.choices(sets, shares)[0]
        whole = by_words(samples[chance.randrange(len(samples))])
        scale = self.model.settings.scales.main_scale(whole.image) * chance.scale(0.6, 1.1)
        whole = _window(chance, whole, round(_LONGEST_SIDE / scale))
        if chance.happens(0.2):
            whole = turned(whole, chance.uniform(-1.6, 1.6))
        words = chance.sample(self.words, min(1, len(self.words)))
        images.append(self.model.prepare(whole.image, scale, tiled=False))
        rendered = tuple(k for k, crop in enumerate(crops) if crop.name == RENDERED)
        return Step(images, [*truths, whole.truth], dense, words, rendered)


def _window(chance: Chance, sample: Sample, side: int) -> Sample:
    """At most `side` pixels each way, around one of the words."""
    size, words = np.array(sample.image.shape[:0:-1]), sample.truth.words
    if size.max() <= side:
        return sample
    centre = chance.choice(words).quad.mean(0) if words else size / 2
    corner = centre - side / 2 + chance.noise(2) * side / 8
    left, top = corner.clip(0, (size - side).clip(0)).astype(int).tolist()
    truth = Truth(tuple(word.warped(shift(-left, -top)) for word in words))
    return Sample(sample.name, sample.image[:, top : top + side, left : left + side], truth)


def training_words(source: MixedCrops) -> list[WordCrop]:
    """The crops of words that the superpixel CRF learns from, out of the sets that have masks."""
    masked = (samples for _, samples in source.real if samples[0].truth.mask is not None)
    crops = (crop for part in masked for k in range(len(part)) for crop in word_crops(part[k]))
    return [crop for crop in crops if crop.mask.size <= _LARGEST_WORD_CROP]
