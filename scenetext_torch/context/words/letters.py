"""The letters of many readings in one table, each placed beside the characters that were read."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.context.words.phrases import Phrases
from scenetext_torch.ops.boxes import areas, iou, paired_intersections
from scenetext_torch.ops.overlaps import largest
from scenetext_torch.ops.rectangles import COMPLEX
from scenetext_torch.ops.spans import Spans
from scenetext_torch.reader.reading import Reading

_READING_STRIDE = 1e6
"""In heights. With readings this far apart on one axis, one search serves them all."""
_SAME_CHARACTER = 0.5
_OPENING, _CLOSING = list('-–+$£€¥#("“'), list('.,:;!?%°)"”')
_SURE_MARK, _MARK_GAP = 0.95, 0.35
"""A mark this sure, and at most this many heights away, is never cut off its word."""


class Source(IntEnum):
    """How some characters were read."""

    UNREAD = 0
    LINE = 1
    """In their phrase, and past its ends."""
    ALONE = 2
    """As one word in its own box."""
    STRAIGHTENED = 3
    """Along their curve or, for a column, set side by side."""


class Letters:
    """R readings of phrases, and their L letters, spaces among them.

    An `x` runs along a phrase, in its heights.
    """

    def __init__(
        self,
        linked: LinkedCharacters,
        phrases: Phrases,
        readings: Sequence[Reading],
        source: np.ndarray,
    ) -> None:
        self.phrases, self.readings, self.source = phrases, readings, source
        self.text = "".join(reading.text for reading in readings)
        self.spans = Spans.of_lengths([len(reading.text) for reading in readings])
        self.symbols = np.array(list(self.text), "U1")
        self.is_space = self.symbols == " "
        self.confidence = np.concatenate([[], *(own.confidence for own in readings)])
        self.posterior = np.concatenate([[], *(own.posterior for own in readings)])
        self.quarters = np.array([reading.quarters for reading in readings], int)
        corners = np.concatenate([np.zeros((0, 4, 2)), *(own.quads for own in readings)]) @ COMPLEX

        characters, owner = phrases.characters, self.spans.owner
        self.boxes = phrases.rectangles.local_boxes(corners, owner)
        self._character_boxes = phrases.rectangles.local_boxes(
            linked.corners[characters.rows], characters.owner
        )
        self._shift = characters.offsets - characters.start
        self._sign = np.where(self.quarters == 2, -1, 1)
        self.x = self.boxes[:, ::2].sum(1) / 2
        self._keys = np.maximum.accumulate(_key(owner, self._sign[owner] * self.x))
        middles = self._character_boxes[:, ::2].sum(1) / 2
        self._character_keys = np.maximum.accumulate(_key(characters.owner, middles))

        # Where letters touch or are broken, no character fits, and the reader's own outline stays.
        borders = (self._character_keys[1:] + self._character_keys[:-1]) / 2
        nearest = borders.searchsorted(_key(owner, self.x))
        pair = self.boxes, self._character_boxes[nearest]
        fit = iou(paired_intersections(*pair), *map(areas, pair)) * ~self.is_space
        best = largest(fit, nearest, len(middles))[nearest]
        self.detected = (fit > _SAME_CHARACTER) & (fit == best)
        """Whether each letter is one of the characters. It then takes that one's outline."""
        exact = linked.corners[characters.rows[nearest]]
        self.corners = np.where(self.detected[:, None], exact, corners)

        words = linked.words
        word = words.owner[characters.rows[nearest]]
        covered = (pair[1][:, 0] < self.x) & (self.x < pair[1][:, 2]) & (words.lengths[word] > 1)
        self._opening, self._closing = self._clinging(word, covered)

    @cached_property
    def next_character(self) -> np.ndarray:
        """For each letter, the first linked character whose middle does not lie before its own."""
        return self.characters_between(self.spans.owner, self.x, self.x).start

    def extent(self, letters: Spans) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest x of each span."""
        return letters.min(self.boxes[:, 0], np.inf), letters.max(self.boxes[:, 2], -np.inf)

    def character_extent(self, reading: np.ndarray, spans: Spans) -> tuple[np.ndarray, np.ndarray]:
        """The same for spans of the linked characters, each in one reading."""
        own = Spans(spans.start + self._shift[reading], spans.stop + self._shift[reading])
        boxes = self._character_boxes
        return own.min(boxes[:, 0], np.inf), own.max(boxes[:, 2], -np.inf)

    def characters_between(self, reading: np.ndarray, low: np.ndarray, high: np.ndarray) -> Spans:
        start, stop = self._character_keys.searchsorted(_key(reading, np.array([low, high])))
        return Spans(start - self._shift[reading], np.maximum(start, stop) - self._shift[reading])

    def between(self, reading: np.ndarray, low: np.ndarray, high: np.ndarray) -> Spans:
        """The letters whose middles lie between each two x: with their marks, without spaces."""
        ends = np.sort(self._sign[reading] * np.array([low, high]), axis=0)
        start, stop = self._keys.searchsorted(_key(reading, ends))
        is_space = np.append(self.is_space, False)
        start = start + (is_space[start] & (start < stop))
        stop = stop - (is_space[stop - 1] & (start < stop))
        opening, closing = np.array([self._opening[start - 1], self._closing[stop]]) & (
            start < stop
        )
        return Spans(start - opening, stop + closing)

    def _clinging(self, word: np.ndarray, covered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """L + 1: the sure marks that belong to the letter after them, and to the one before.

        `word` is the linked word nearest to each letter. A mark that it has `covered` stays in it.
        """
        widths, parted = self.boxes[:, 2] - self.boxes[:, 0], np.diff(self.spans.owner) != 0
        gaps = np.abs(np.diff(self.x)) - (widths[1:] + widths[:-1]) / 2
        gaps[parted | self.is_space[1:] | self.is_space[:-1]] = np.inf
        before, after = np.r_[np.inf, gaps][: len(widths)], np.r_[gaps, np.inf][: len(widths)]
        sure = (self.confidence > _SURE_MARK) & (np.minimum(before, after) < _MARK_GAP)
        opening = sure & np.isin(self.symbols, _OPENING) & (after <= before)
        opening &= ~covered | (word == np.roll(word, -1))
        closing = sure & np.isin(self.symbols, _CLOSING) & (before < after)
        closing &= ~covered | (word == np.roll(word, 1))
        return np.append(opening, False), np.append(closing, False)


def _key(reading: np.ndarray, x: np.ndarray) -> np.ndarray:
    return reading * _READING_STRIDE + x.clip(-_READING_STRIDE / 4, _READING_STRIDE / 4)
