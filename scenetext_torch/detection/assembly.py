"""Turns grouped characters into lines of words, in reading order."""

from collections.abc import Sequence

import numpy as np

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.grouping import Grouping, runs
from scenetext_torch.results.scene import Box, Character, Line, Quad, Word

MARGIN = 0.03
"""People draw a word's box about this share of its height outside the strokes (ICDAR 2003)."""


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

    lines: list[list[Line]] = [[] for _ in sizes]
    for line in runs(grouping.line):
        along, limit = direction[line].mean(0), limits[line.start]
        words = []
        for run in runs(grouping.word[line]):
            members = tuple(characters[line][run])
            place = _enclose(quads[line][run], along, limit)
            text = "".join(character.text for character in members)
            words.append(Word(text, float(confidence[line][run].mean()), *place, members))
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


def _enclose(quads: np.ndarray, along: np.ndarray, limit: np.ndarray) -> tuple[Box, Quad]:
    """The rectangle in a direction around some quads, with a margin, and its upright box."""
    x, y = along / max(np.hypot(*along), 1e-6)
    frame = np.array([[x, y], [-y, x]])
    points = quads.reshape(-1, 2) @ frame.T
    low, high = points.min(0), points.max(0)
    margin = MARGIN * (high[1] - low[1])
    (left, top), (right, bottom) = low - margin, high + margin
    rectangle = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) @ frame
    corners = np.rint(rectangle).clip(0, limit).astype(int)
    box = *corners.min(0).tolist(), *corners.max(0).tolist()
    return box, tuple(map(tuple, corners.tolist()))
