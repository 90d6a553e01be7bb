"""Runs of linked words that lie in one straight band, and so can be read in one piece."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.detection.assembly import BoxMargin, enclose
from scenetext_torch.ops.rectangles import Rectangles
from scenetext_torch.ops.spans import Spans, changes

_MARGIN = BoxMargin(share=0.03)
"""The reader learned on boxes that are about this share of their height outside the strokes."""
_TALLEST_BAND, _WIDEST_GAP = 1.4, 1.5
"""In heights of a phrase's tallest word."""
Outlines = tuple[np.ndarray, Spans]
"""K×4 corners, and each word's span of them."""


@dataclass(frozen=True)
class Phrases:
    """P runs of linked characters, each within one line."""

    characters: Spans
    rectangles: Rectangles

    @classmethod
    def around(
        cls, linked: LinkedCharacters, characters: Spans, outlines: Outlines | None = None
    ) -> Self:
        """The rectangles enclose the characters, or else the `outlines`."""
        corners, own = outlines or (linked.corners, characters)
        directions = characters.sum(linked.direction)
        return cls(characters, enclose(corners[own.rows], own.lengths, directions, _MARGIN)[1])

    @classmethod
    def join(cls, *parts: Self) -> Self:
        corners = np.concatenate([part.rectangles.corners for part in parts])
        return cls(Spans.join(*(part.characters for part in parts)), Rectangles(corners))

    def __len__(self) -> int:
        return len(self.characters)

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(self.characters[index], self.rectangles[index])


def is_steep(direction: np.ndarray) -> np.ndarray:
    return np.abs(direction.imag) > 3 * np.abs(direction.real)


def phrases_of(linked: LinkedCharacters) -> Phrases:
    """Every character is in one."""
    starts, words = changes(linked.grouping.line), linked.words
    lines = Phrases.around(linked, Spans.starting_at(starts))
    boxes = lines.rectangles.local_boxes(linked.corners, lines.characters.owner)
    boxes = np.c_[words.min(boxes[:, :2]), words.max(boxes[:, 2:])]
    top = bottom = end = tallest = 0.0
    for first, (left, upper, right, lower) in zip(
        words.start.tolist(), boxes.tolist(), strict=True
    ):
        top, bottom, tallest = min(top, upper), max(bottom, lower), max(tallest, lower - upper)
        if (
            starts[first]
            or bottom - top > _TALLEST_BAND * tallest
            or left - end > _WIDEST_GAP * tallest
        ):
            starts[first], top, bottom, tallest = True, upper, lower, lower - upper
        end = right
    return Phrases.around(linked, Spans.starting_at(starts))
