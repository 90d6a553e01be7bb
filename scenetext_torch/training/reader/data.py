"""What the reader learns from: words cut as carelessly as a detector might cut them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from torch.utils.data import Dataset

from scenetext_torch.data.augmentation import recoloured
from scenetext_torch.data.rendering import Renderer
from scenetext_torch.data.rendering.camera import photograph, relight
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import Sample, Samples, TrueWord, Truth
from scenetext_torch.ops.boxes import intersections
from scenetext_torch.ops.geometry import boxes_of, quads_of, sides
from scenetext_torch.ops.resampling import to_host_bytes
from scenetext_torch.reader.crops import RectifiedCrop
from scenetext_torch.reader.network import CLUTTER, TURNED, UPRIGHT

_WORDS_PER_DRAW = 5
_UNSPELLED = "\ufffd"


@dataclass(frozen=True)
class ReaderSample:
    crop: RectifiedCrop
    kind: int
    word: TrueWord | None = None
    """In the crop's pixels. None where there is nothing to spell."""


@dataclass(frozen=True)
class ReaderDataset(Dataset[list[ReaderSample]]):
    """A few words at each index: from one rendered scene, or from one real set."""

    renderer: Renderer
    real: Sequence[tuple[float, Samples]]
    """Each real set's share of the draws, and its samples."""
    alphabet: str
    seed: str

    def __getitem__(self, index: int) -> list[ReaderSample]:
        rng = Rng(f"{self.seed} {index}")
        draw = rng.random()
        for (share, samples), places in zip(self.real, self._spelled, strict=True):
            if places and (draw := draw - share) < 0:
                chosen = [(samples[k], w) for k, w in rng.choices(places, k=_WORDS_PER_DRAW)]
                examples = [_example(rng, sample, word) for sample, word in chosen]
                examples += _clutter(rng, chosen[0][0], 0.5)
                return [_augmented(rng, example) for example in examples]
        scene = self.renderer.render(rng, "")
        size = scene.image.shape[:0:-1]
        whole = tuple(w for w in scene.truth.words if ((w.quad >= 0) & (w.quad <= size)).all())
        clutter = _clutter(rng, scene, 0.15)
        scene = replace(scene, truth=Truth(whole))
        indices = rng.sample(range(len(whole)), min(_WORDS_PER_DRAW, len(whole)))
        examples = [_example(rng, scene, k) for k in indices]
        return [example for example in examples if _shows(example.crop)] + clutter

    @cached_property
    def _spelled(self) -> list[list[tuple[int, int]]]:
        """For each real set, the image and the place in it of every word that can be spelled."""
        known = {*self.alphabet, " "}
        return [
            [
                (image, place)
                for image in range(len(samples))
                for place, word in enumerate(samples[image].truth.words)
                if word.text and known.issuperset(word.text)
            ]
            for _, samples in self.real
        ]


def _example(rng: Rng, sample: Sample, place: int) -> ReaderSample:
    word, *after = sample.truth.words[place : place + 2]
    if after and rng.bernoulli(0.22):
        word = _joined(word, after[0]) or word
    if word.text is None:
        word = replace(word, text=_UNSPELLED * len(word.characters))  # type: ignore[arg-type]
    quad, kind = _loosened(rng, word.quad), UPRIGHT
    if rng.bernoulli(0.09):
        length, height = sides(quad)
        quarters = rng.choice([1, 2, 3]) if length < 3 * height else 2
        quad, kind = np.roll(quad, quarters, 0), TURNED
    crop = RectifiedCrop.cut(to_host_bytes(sample.image), quad, rng.log_uniform(0.8, 1.25))
    return ReaderSample(crop, kind, word.warped(crop.matrix) if kind == UPRIGHT else None)


def _shows(crop: RectifiedCrop) -> bool:
    """Faint colours under glare can leave nothing of a rendered word."""
    return bool(cv2.meanStdDev(crop.pixels)[1].max() > 5)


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


def _loosened(rng: Rng, quad: np.ndarray) -> np.ndarray:
    """Each side moved, mostly outwards, and the whole tilted and slanted a little."""
    length, height = sides(quad)
    along, down = (quad[1] - quad[0]) / length, (quad[3] - quad[0]) / height
    care = rng.choice([0.04, 0.07, 0.07, 0.16]) * height
    left, top, right, bottom = (max(-0.1 * height, rng.gauss(0.4, 1) * care) for _ in range(4))
    left, right = max(left, -length / 4), max(right, -length / 4)
    tilt, slant = np.clip(rng.noise(2) * care * [0.7, 0.6], -height / 4, height / 4)
    x = np.array([-left + slant, right + slant, right - slant, -left - slant])
    y = np.array([-top - tilt, -top + tilt, bottom + tilt, bottom - tilt])
    return quad + x[:, None] * along + y[:, None] * down


def _clutter(rng: Rng, sample: Sample, probability: float) -> list[ReaderSample]:
    """The busiest of a few boxes that touch no word."""
    if not rng.bernoulli(probability):
        return []
    image, crops = to_host_bytes(sample.image), []
    words = boxes_of([word.quad for word in sample.truth.words])
    for _ in range(6):
        size = rng.log_uniform(8, 80) * np.array([rng.log_uniform(0.5, 4), 1])
        corner = np.array([rng.random(), rng.random()]) * (image.shape[1::-1] - size)
        box = np.concatenate([corner, corner + size])
        if (corner >= 0).all() and not intersections(box[None], words).any():
            crops.append(RectifiedCrop.cut(image, quads_of(box)))
    crops.sort(key=lambda crop: np.abs(cv2.Sobel(crop.pixels, cv2.CV_16S, 1, 0)).mean())
    return [ReaderSample(crop, CLUTTER) for crop in crops[-1:]]


def _augmented(rng: Rng, example: ReaderSample) -> ReaderSample:
    """Real words are few, so each comes back in other colours, weights and light."""
    pixels = recoloured(rng, example.crop.pixels, shuffled=1, inverted=0.4)
    if rng.bernoulli(0.15):
        changed = rng.choice([cv2.erode, cv2.dilate])(pixels, np.ones((2, 2), np.uint8))
        pixels = cv2.addWeighted(pixels, 0.3, changed, 0.7, 0)
    if rng.bernoulli(0.5):
        pixels = photograph(rng, relight(rng, pixels), 1.3)
    return replace(example, crop=replace(example.crop, pixels=pixels))
