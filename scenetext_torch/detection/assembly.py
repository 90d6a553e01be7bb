"""Turns word hypotheses into lines of words, in reading order. Points are complex numbers."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from scenetext_torch.detection.curves import Curve
from scenetext_torch.detection.reading_order import reading_order
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.ops.geometry import Box, Quad
from scenetext_torch.results.scene import Character, Line, Word

_LEVEL = 1.12
"""A rectangle is left level unless that makes it this many times as large."""
_DIRECTION_PRIOR = 3.0
_COMPLEX = np.array([1, 1j])


@dataclass(frozen=True)
class BoxMargin:
    """How far outside its strokes people draw a word's box (on four validation sets)."""

    pixels: float = 2.5
    share: float = 0.15
    """Around small text, the margin is no more than this share of its height."""


def assemble(
    hypotheses: Sequence[WordHypothesis], sizes: Sequence[tuple[int, int]], margin: BoxMargin
) -> list[tuple[Line, ...]]:
    """The lines of each image, whose heights and widths are `sizes`. Words come line by line."""
    lines: list[list[Line]] = [[] for _ in sizes]
    for (image, _), group in groupby(hypotheses, lambda word: (word.image, word.line)):
        members, size = list(group), sizes[image]
        along = np.sum([word.direction for word in members], 0)
        members.sort(key=lambda word: word.character_quads.mean((0, 1)) @ along)
        words = tuple(word_of(word, size, margin) for word in members)
        place = words[0].box, words[0].quad
        if len(words) > 1:
            quads = np.concatenate([word.character_quads for word in members])
            place = whole_pixels(*enclose(quads, along, margin), size)
        lines[image].append(Line(*place, words))
    return [reading_order(found) for found in lines]


def word_of(hypothesis: WordHypothesis, size: tuple[int, int], margin: BoxMargin) -> Word:
    place = whole_pixels(*enclose(hypothesis.character_quads, hypothesis.direction, margin), size)
    left, top, right, bottom = place[0]
    letters, within = hypothesis.letter_quads.clip((left, top)), (bottom, right)
    characters = characters_of(hypothesis.letters, hypothesis.letter_confidence, letters, within)
    outline = None
    if curve := Curve.through(hypothesis.character_quads, hypothesis.direction):
        outline = tuple(
            map(tuple, np.rint(curve.outline()).clip(0, size[::-1]).astype(int).tolist())
        )
    return Word(
        "".join(hypothesis.letters),
        hypothesis.confidence,
        *place,
        characters,
        hypothesis.text_confidence,
        outline,
    )


def characters_of(
    letters: Sequence[str], confidence: np.ndarray, quads: np.ndarray, size: tuple[int, int]
) -> tuple[Character, ...]:
    """Each has a box of at least one pixel. Spaces are no characters."""
    limit = np.array(size[::-1])
    low = np.rint(quads.min(1)).clip(0, limit - 1)
    boxes = np.concatenate([low, np.rint(quads.max(1)).clip(low + 1, limit)], 1).astype(int)
    rows = zip(letters, confidence.tolist(), boxes.tolist(), strict=True)
    return tuple(Character(letter, sure, tuple(box)) for letter, sure, box in rows if letter != " ")


def whole_pixels(box: np.ndarray, quad: np.ndarray, size: tuple[int, int]) -> tuple[Box, Quad]:
    """A box and a quadrilateral, rounded and kept inside an image of this height and width."""
    corners = np.rint(np.concatenate([quad, box.reshape(2, 2)])).clip(0, size[::-1])
    *four, start, stop = map(tuple, corners.astype(int).tolist())
    return (*start, *stop), tuple(four)


def enclose(
    quads: np.ndarray, direction: np.ndarray, box_margin: BoxMargin
) -> tuple[np.ndarray, np.ndarray]:
    """The upright box around some characters, and the rectangle along them, each with a margin."""
    # A word has few points, so Python's own numbers are several times faster than arrays.
    points, along = (quads.reshape(-1, 2) @ _COMPLEX).tolist(), complex(*direction.tolist())
    along = along / abs(along) if along else 1
    if along.imag and len(quads) > 2:
        along *= _fitted([point / along for point in points])
    upright = 1j ** round(cmath.phase(along) / (math.pi / 2))
    (low, high), (level_low, level_high) = _extent(points, along), _extent(points, upright)
    margin = min(box_margin.pixels, box_margin.share * (high - low).imag) * (1 + 1j)
    if _area(level_high - level_low) <= _LEVEL * _area(high - low):
        along, low, high = upright, level_low, level_high
    low, high = low - margin, high + margin
    quad = along * np.array([low, complex(high.real, low.imag), high, complex(low.real, high.imag)])
    low, high = _extent(points, 1)
    return np.array([low - margin, high + margin]).view(float), quad.view(float).reshape(4, 2)


def _fitted(corners: list[complex]) -> complex:
    """The turn that fits a long row of characters better than their own directions do."""
    middle = sum(corners) / len(corners)
    centres = [sum(corners[k : k + 4]) / 4 - middle for k in range(0, len(corners), 4)]
    low, high = _extent(corners, 1)
    doubt = _DIRECTION_PRIOR * (high - low).imag ** 2
    return cmath.rect(1, cmath.phase(doubt + sum(centre.real * centre for centre in centres)))


def _extent(points: list[complex], along: complex) -> tuple[complex, complex]:
    """The least and the greatest coordinates, in the frame of a unit vector."""
    turned = points if along == 1 else [point / along for point in points]
    x, y = [point.real for point in turned], [point.imag for point in turned]
    return complex(min(x), min(y)), complex(max(x), max(y))


def _area(diagonal: complex) -> float:
    return diagonal.real * diagonal.imag
