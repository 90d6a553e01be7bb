"""Turns word hypotheses into lines of words, in reading order. Points are complex numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenetext_torch.detection.curves import Curve
from scenetext_torch.detection.reading_order import reading_order
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.ops.geometry import Box, Quad
from scenetext_torch.ops.rectangles import COMPLEX, Rectangles, bounds, coordinates, unit
from scenetext_torch.ops.spans import Spans, changes
from scenetext_torch.results.scene import Character, Line, Word

_LEVEL = 1.12
"""A rectangle is left level unless that makes it this many times as large."""
_DIRECTION_PRIOR = 3.0
_QUARTERS = np.array([1, 1j, -1, -1j])
Size = tuple[int, int]
"""An image's height and width."""


@dataclass(frozen=True)
class BoxMargin:
    """How far outside its strokes people draw a word's box (on four validation sets)."""

    pixels: float = 2.5
    share: float = 0.15
    """Around small text, the margin is no more than this share of its height."""


def assemble(
    hypotheses: Sequence[WordHypothesis], sizes: Sequence[Size], margin: BoxMargin
) -> list[tuple[Line, ...]]:
    """The lines of each image. Words come line by line."""
    lines: list[list[Line]] = [[] for _ in sizes]
    if not hypotheses:
        return [()] * len(sizes)
    image, label = np.array([(word.image, word.line) for word in hypotheses]).T
    runs = Spans.starting_at(changes(image) | changes(label))
    corners, spans, directions = _characters(hypotheses)
    along = runs.sum(directions)
    boxes, around = enclose(corners, runs.sum(spans.lengths), along, margin)
    places = whole_pixels(boxes, coordinates(around.corners), np.array(sizes)[image[runs.start]])
    position = (spans.mean(corners.mean(1)) * along.conj()[runs.owner]).real
    order = np.lexsort((position, runs.owner)).tolist()
    words = words_of([hypotheses[k] for k in order], sizes, margin)
    for run, place in zip(runs, places, strict=True):
        first, *others = own = tuple(words[run])
        lines[image[run.start]].append(Line(*(place if others else (first.box, first.quad)), own))
    return [reading_order(found) for found in lines]


def words_of(
    hypotheses: Sequence[WordHypothesis], sizes: Sequence[Size], margin: BoxMargin
) -> list[Word]:
    if not hypotheses:
        return []
    boxes, around = enclose_words(hypotheses, margin)
    size = np.array(sizes)[[word.image for word in hypotheses]]
    places = whole_pixels(boxes, coordinates(around.corners), size)
    spans = Spans.of_lengths([len(word.letters) for word in hypotheses])
    letters = np.concatenate([word.letter_quads for word in hypotheses])
    letter_boxes = boxes_within(letters, np.array([box for box, _ in places])[spans.owner])
    words = []
    for word, place, span in zip(hypotheses, places, spans, strict=True):
        characters = characters_of(word.letters, word.letter_confidence, letter_boxes[span])
        outline = None
        if curve := Curve.through(word.character_quads, word.direction):
            points = np.rint(curve.outline()).clip(0, sizes[word.image][::-1])
            outline = tuple(map(tuple, points.astype(int).tolist()))
        text = "".join(word.letters)
        words.append(Word(text, word.confidence, *place, characters, word.text_confidence, outline))
    return words


def characters_of(
    letters: Sequence[str], confidence: np.ndarray, boxes: Sequence[Box]
) -> tuple[Character, ...]:
    """Spaces are no characters."""
    rows = zip(letters, confidence.tolist(), boxes, strict=True)
    return tuple(Character(*row) for row in rows if row[0] != " ")


def boxes_within(quads: np.ndarray, limits: np.ndarray) -> list[Box]:
    """Of N×4×2 corners: each at least one pixel large, and inside its box of `limits`."""
    boxes, start, stop = np.rint(bounds(quads @ COMPLEX)), limits[..., :2], limits[..., 2:]
    low = boxes[:, :2].clip(start, stop - 1)
    return list(map(tuple, np.c_[low, boxes[:, 2:].clip(low + 1, stop)].astype(int).tolist()))


def whole_pixels(boxes: np.ndarray, quads: np.ndarray, sizes: np.ndarray) -> list[tuple[Box, Quad]]:
    """N boxes and quadrilaterals, rounded and kept inside images of N×2 heights and widths."""
    corners = np.rint(np.concatenate([quads, boxes.reshape(-1, 2, 2)], 1))
    rows = corners.clip(0, sizes[:, None, ::-1]).astype(int).tolist()
    return [((*start, *stop), tuple(map(tuple, four))) for *four, start, stop in rows]


def enclose_words(
    hypotheses: Sequence[WordHypothesis], margin: BoxMargin
) -> tuple[np.ndarray, Rectangles]:
    corners, spans, directions = _characters(hypotheses)
    return enclose(corners, spans.lengths, directions, margin)


def enclose(
    corners: np.ndarray, counts: np.ndarray, directions: np.ndarray, box_margin: BoxMargin
) -> tuple[np.ndarray, Rectangles]:
    """For N groups of characters, the upright box around each and the rectangle along it.

    `corners` is K×4, group after group. Both results have a margin.
    """
    groups, along = Spans.of_lengths(counts), unit(directions)

    def extent(axis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes = bounds(corners / axis[groups.owner, None])
        return groups.min(boxes[:, :2]) @ COMPLEX, groups.max(boxes[:, 2:]) @ COMPLEX

    # A long row of characters gives its direction better than their own directions do.
    centres = corners.mean(1) / along[groups.owner]
    centres -= groups.mean(centres)[groups.owner]
    low, high = extent(along)
    turn = _DIRECTION_PRIOR * (high - low).imag ** 2 + groups.sum(centres.real * centres)
    along = np.where((along.imag != 0) & (groups.lengths > 2), along * unit(turn), along)
    upright = _QUARTERS[np.rint(np.angle(along) / (np.pi / 2)).astype(int)]
    (low, high), (level_low, level_high) = extent(along), extent(upright)
    margin = np.minimum(box_margin.pixels, box_margin.share * (high - low).imag) * (1 + 1j)
    level = _area(level_high - level_low) <= _LEVEL * _area(high - low)
    along, low, high = np.where(level, (upright, level_low, level_high), (along, low, high))
    low, high = low - margin, high + margin
    quads = np.stack([low, high.real + 1j * low.imag, high, low.real + 1j * high.imag], 1)
    low, high = extent(np.ones(len(groups)))
    boxes = coordinates(np.stack([low - margin, high + margin], 1)).reshape(-1, 4)
    return boxes, Rectangles(along[:, None] * quads)


def _characters(hypotheses: Sequence[WordHypothesis]) -> tuple[np.ndarray, Spans, np.ndarray]:
    """All their corners, each word's span of those, and its direction."""
    quads = np.concatenate([np.zeros((0, 4, 2)), *(word.character_quads for word in hypotheses)])
    spans = Spans.of_lengths([len(word.character_quads) for word in hypotheses])
    directions = np.reshape([word.direction for word in hypotheses], (-1, 2))
    return quads @ COMPLEX, spans, directions @ COMPLEX


def _area(diagonal: np.ndarray) -> np.ndarray:
    return diagonal.real * diagonal.imag
