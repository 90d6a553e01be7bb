"""The reader's samples from labelled photographs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import cv2
import numpy as np

from scenetext_torch.data.augmentation import recoloured
from scenetext_torch.data.rendering.camera import photograph, relight
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import Samples, TrueWord
from scenetext_torch.ops.boxes import intersections
from scenetext_torch.ops.geometry import boxes_of, quads_of, shift, sides
from scenetext_torch.ops.resampling import to_host_bytes
from scenetext_torch.reader.crops import RectifiedCrop
from scenetext_torch.reader.network import CLUTTER, UPRIGHT
from scenetext_torch.training.reader.samples import ReaderSample, loosened, perhaps_turned

_PATCH_HEIGHT = 44
"""A higher word is kept at this height, so that the words of many photographs fit in memory."""


@dataclass(frozen=True)
class WordPatch:
    """A word with its surroundings, or clutter if it has no text."""

    image: np.ndarray
    word: TrueWord

    @classmethod
    def of(cls, image: np.ndarray, word: TrueWord) -> Self:
        height = sides(word.quad)[1]
        limit = np.array(image.shape[1::-1])
        low = np.clip(word.box[:2] - height, 0, limit - 1).astype(int)
        high = np.clip(word.box[2:] + height + 1, low + 1, limit).astype(int)
        patch = image[low[1] : high[1], low[0] : high[0]]
        size = np.ceil((high - low) * min(1, _PATCH_HEIGHT / height)).astype(int)
        matrix = np.diag([*size / (high - low), 1]) @ shift(*-low)
        return cls(
            cv2.resize(patch, size.tolist(), interpolation=cv2.INTER_AREA), word.warped(matrix)
        )

    def sample(self, rng: Rng, stretch: float, turned_share: float) -> ReaderSample:
        """Real words are few, so each comes back in another box, colour, weight and light."""
        quad = loosened(rng, self.word.quad, rng.choice([0.03, 0.06, 0.06, 0.13]))
        quad, kind = perhaps_turned(rng, quad, turned_share)
        crop = RectifiedCrop.cut(self.image, quad, stretch * rng.log_uniform(0.75, 1.3))
        pixels = recoloured(rng, crop.pixels, shuffled=0.8, inverted=0.35)
        if rng.bernoulli(0.15):
            changed = rng.choice([cv2.erode, cv2.dilate])(pixels, np.ones((2, 2), np.uint8))
            pixels = cv2.addWeighted(pixels, 0.3, changed, 0.7, 0)
        if rng.bernoulli(0.6):
            pixels = photograph(rng, relight(rng, pixels), 1.4)
        kind = kind if self.word.text else CLUTTER
        word = self.word.warped(crop.matrix) if kind == UPRIGHT else None
        return ReaderSample(replace(crop, pixels=pixels), kind, word)


def word_patches(samples: Samples, alphabet: str) -> list[WordPatch]:
    """Every word that the alphabet can spell, pairs of neighbours, and some clutter."""
    known, rng, patches = {*alphabet, " "}, Rng("patches"), []
    for index in range(len(samples)):
        sample = samples[index]
        image, every = to_host_bytes(sample.image), sample.truth.words
        words = [w for w in every if w.text and not w.ignored and known.issuperset(w.text)]
        if len(every) > 1:
            words += [both for pair in pairwise(words) if (both := _joined(*pair))][::2]
            words += _clutter(rng, image, every)
        patches += [WordPatch.of(image, word) for word in words]
    return patches


def _joined(first: TrueWord, second: TrueWord) -> TrueWord | None:
    """Two words with a space between them, if the second follows the first on its line."""
    along = first.quad[1] - first.quad[0]
    axes = np.array([along, [-along[1], along[0]]]) / max(np.hypot(*along), 1e-3)
    one, two = boxes_of([first.quad @ axes.T, second.quad @ axes.T])
    shared = min(one[3], two[3]) - max(one[1], two[1])
    both = np.concatenate([np.minimum(one, two)[:2], np.maximum(one, two)[2:]])
    height = both[3] - both[1]
    if not (first.text and second.text and shared > height / 2 and 0 < two[0] - one[2] < height):
        return None
    characters = None
    if first.characters is not None and second.characters is not None:
        gap = quads_of([[one[2], both[1], two[0], both[3]]]) @ axes
        characters = np.concatenate([first.characters, gap, second.characters])
    text = f"{first.text} {second.text}"
    return replace(first, quad=quads_of(both) @ axes, text=text, characters=characters)


def _clutter(rng: Rng, image: np.ndarray, words: Sequence[TrueWord]) -> list[TrueWord]:
    """The busiest of a few boxes that touch no word."""
    taken, found = boxes_of([word.quad for word in words]), []
    for _ in range(6):
        size = rng.log_uniform(8, 80) * np.array([rng.log_uniform(0.5, 4), 1])
        corner = np.array([rng.random(), rng.random()]) * (image.shape[1::-1] - size)
        box = np.concatenate([corner, corner + size])
        if (corner >= 0).all() and not intersections(box[None], taken).any():
            pixels = RectifiedCrop.cut(image, quads_of(box)).pixels
            found.append((np.abs(cv2.Sobel(pixels, cv2.CV_16S, 1, 0)).mean(), box.tolist()))
    return [TrueWord(quads_of(box)) for _, box in sorted(found)[-1:]]
