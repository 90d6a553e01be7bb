"""Runs of words that lie in one straight band, and so can be read in one piece."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.detection.assembly import BoxMargin, enclose
from scenetext_torch.detection.candidates import frame_of
from scenetext_torch.detection.grouping import runs

_MARGIN = BoxMargin(share=0.03)
"""The reader learned on boxes that are about this share of their height outside the strokes."""
_TALLEST_BAND, _WIDEST_GAP = 1.4, 1.5
"""In heights of a phrase's tallest word."""


@dataclass(frozen=True)
class Phrase:
    """K detected characters of one line, in its order."""

    image: int
    line: int
    rows: np.ndarray
    """K: among the linked characters."""
    quads: np.ndarray
    direction: np.ndarray
    """The sum of their directions."""

    @cached_property
    def quad(self) -> np.ndarray:
        return enclose(self.quads, self.direction, _MARGIN)[1]


def phrases_of(linked: LinkedCharacters) -> Iterator[tuple[Phrase, list[Phrase]]]:
    """Each phrase, with each of its linked words as a phrase too."""
    found, grouping = linked.characters, linked.grouping
    quads, directions, image = found.quads.numpy(), found.direction.numpy(), found.image.numpy()

    def phrase(start: int, stop: int) -> Phrase:
        own = slice(start, stop)
        place = int(image[start]), int(grouping.line[start])
        return Phrase(*place, np.arange(start, stop), quads[own], directions[own].sum(0))

    for line in runs(grouping.line):
        ends = [line.start + word.stop for word in runs(grouping.word[line])]
        words = list(map(phrase, [line.start, *ends], ends))
        if len(words) == 1:
            yield words[0], words
            continue
        whole = phrase(line.start, line.stop)
        points = whole.quads @ frame_of(whole.quad[1] - whole.quad[0]).T
        starts = np.array([word.rows[0] for word in words]) - line.start
        low, high = (
            np.minimum.reduceat(points.min(1), starts),
            np.maximum.reduceat(points.max(1), starts),
        )
        for run in _bands(np.c_[low, high].tolist()):
            own = words[run]
            joined = (
                whole if len(own) == len(words) else phrase(own[0].rows[0], own[-1].rows[-1] + 1)
            )
            yield own[0] if len(own) == 1 else joined, own


def _bands(boxes: list[list[float]]) -> Iterator[slice]:
    """From the boxes of a line's words, in its own frame."""
    start, (_, top, end, bottom) = 0, boxes[0]
    tallest = bottom - top
    for index, (left, upper, right, lower) in enumerate(boxes):
        top, bottom, tallest = min(top, upper), max(bottom, lower), max(tallest, lower - upper)
        if bottom - top > _TALLEST_BAND * tallest or left - end > _WIDEST_GAP * tallest:
            yield slice(start, index)
            start, top, bottom, tallest = index, upper, lower, lower - upper
        end = right
    yield slice(start, len(boxes))
