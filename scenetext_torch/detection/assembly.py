"""Turns grouped characters into lines of words, in reading order. Points are complex numbers."""

from collections.abc import Sequence

import numpy as np

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.grouping import Grouping, runs
from scenetext_torch.results.scene import Box, Character, Line, Quad, Word

MARGIN = 0.02
"""People draw a word's box about this share of its height outside the strokes (ICDAR 2003)."""
_LEVEL = 1.12
"""A rectangle is left level unless that makes it this many times as large."""
_DIRECTION_PRIOR = 3.0


def assemble(
    candidates: Candidates,
    confidence: np.ndarray,
    grouping: Grouping,
    alphabet: str,
    sizes: Sequence[tuple[int, int]],
) -> list[tuple[Line, ...]]:
    """The lines of each image, whose heights and widths are `sizes`. All lies on the host."""
    rows = grouping.candidate
    quads, image = candidates.quads.numpy()[rows], candidates.image.numpy()[rows]
    direction, confidence = candidates.direction.numpy()[rows], confidence[rows]
    limits = np.array(sizes).reshape(-1, 2)[image, ::-1]
    corners = np.rint(quads).clip(0, limits[:, None]).astype(int)
    boxes = np.concatenate([corners.min(1), corners.max(1)], 1).tolist()
    characters = [
        Character(alphabet[letter], sure, tuple(box))
        for letter, sure, box in zip(
            candidates.letter.numpy()[rows], confidence.tolist(), boxes, strict=True
        )
    ]

    of_words = confidence if grouping.confidence is None else grouping.confidence
    lines: list[list[Line]] = [[] for _ in sizes]
    for line in runs(grouping.line):
        along, limit = direction[line], limits[line.start]
        words = []
        for run in runs(grouping.word[line]):
            members = tuple(characters[line][run])
            place = _enclose(quads[line][run], along[run], limit)
            text = "".join(character.text for character in members)
            words.append(Word(text, float(of_words[line][run].mean()), *place, members))
        lines[image[line.start]].append(Line(*_enclose(quads[line], along, limit), tuple(words)))
    return [reading_order(found) for found in lines]


def reading_order(lines: Sequence[Line]) -> tuple[Line, ...]:
    """Top to bottom, and left to right among lines that lie side by side."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.box[1] + line.box[3]):
        if rows and _side_by_side(rows[-1][0].box, line.box):
            rows[-1].append(line)
        else:
            rows.append([line])
    return tuple(line for row in rows for line in sorted(row, key=lambda line: line.box[0]))


def _side_by_side(first: Box, second: Box) -> bool:
    apart = abs(first[1] + first[3] - second[1] - second[3])
    return apart < min(first[3] - first[1], second[3] - second[1])


def _enclose(quads: np.ndarray, directions: np.ndarray, limit: np.ndarray) -> tuple[Box, Quad]:
    """The upright box around some characters, and the rectangle along them, each with a margin."""
    points, along = quads.reshape(-1, 2) @ [1, 1j], directions.sum(0) @ [1, 1j]
    along = along / abs(along) if along else 1
    if along.imag and len(quads) > 2:
        along = _fitted(points / along) * along
    upright = 1j ** round(np.angle(along) / (np.pi / 2))
    (low, high), (level_low, level_high) = _extent(points / along), _extent(points / upright)
    margin = MARGIN * (high - low).imag * (1 + 1j)
    if _area(level_high - level_low) <= _LEVEL * _area(high - low):
        along, low, high = upright, level_low, level_high
    low, high = low - margin, high + margin
    quad = along * np.array([low, complex(high.real, low.imag), high, complex(low.real, high.imag)])
    low, high = _extent(points)
    corners = np.append(quad, [low - margin, high + margin]).view(float).reshape(-1, 2)
    *four, start, stop = map(tuple, np.rint(corners).clip(0, limit).astype(int).tolist())
    return (*start, *stop), tuple(four)


def _fitted(corners: np.ndarray) -> complex:
    """The turn that fits a long row of characters better than their own directions do."""
    centres = corners.reshape(-1, 4).mean(1)
    centres -= centres.mean()
    doubt = _DIRECTION_PRIOR * np.ptp(corners.imag) ** 2
    return np.exp(1j * np.arctan2(centres.real @ centres.imag, centres.real @ centres.real + doubt))


def _extent(points: np.ndarray) -> tuple[complex, complex]:
    x, y = points.real, points.imag
    return complex(x.min(), y.min()), complex(x.max(), y.max())


def _area(diagonal: complex) -> float:
    return diagonal.real * diagonal.imag
