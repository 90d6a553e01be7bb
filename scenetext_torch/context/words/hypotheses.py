"""Rival words: each way to cut a phrase, by its links and by the spaces of its readings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.context.words.letters import Letters, Source
from scenetext_torch.context.words.phrases import Outlines, is_steep
from scenetext_torch.ops.spans import Spans, changes

_DOUBTFUL_LINK, _WEAK_BREAK, _DOUBTFUL_CHARACTER = 2.5, 4.0, 1.0
"""Log-odds within which the other answer is proposed too."""
_SURE_SPACE = 0.9
_BESIDE = 0.2
"""A letter and a character meet up to this share of their phrase's height apart."""


@dataclass(frozen=True)
class Hypotheses:
    """W words. Each is a span of the linked characters, and a span of one reading's letters."""

    linked: LinkedCharacters
    table: Letters
    reading: np.ndarray
    characters: Spans
    letters: Spans
    by_links: np.ndarray
    by_spaces: np.ndarray
    """Whether the best guess of the links, and that of the reader, proposed it."""

    @classmethod
    def of(cls, linked: LinkedCharacters, table: Letters) -> Self:
        sources = _by_links(linked, table), _by_spaces(linked, table)
        *columns, by_links, by_spaces = np.concatenate(sources, 1)
        order = np.lexsort(columns[::-1])
        rows = np.array(columns)[:, order]
        same = Spans.starting_at(np.diff(rows, prepend=-1).any(0))
        reading, first, last, start, stop = rows[:, same.start]
        best = (same.sum(own[order]) > 0 for own in (by_links, by_spaces))
        return cls(linked, table, reading, Spans(first, last), Spans(start, stop), *best)

    def __len__(self) -> int:
        return len(self.reading)

    @cached_property
    def texts(self) -> list[str]:
        return [self.table.text[span].replace(" ", "") for span in self.letters]

    @cached_property
    def undetected(self) -> np.ndarray:
        """Which of `letters.rows` lie beyond their word's first or last character."""
        table, rows, owner = self.table, self.letters.rows, self.letters.owner
        low, high = table.character_extent(self.reading, self.characters)
        return ((table.x[rows] < low[owner]) | (table.x[rows] > high[owner])) & ~table.is_space[
            rows
        ]

    @cached_property
    def outlines(self) -> Outlines:
        """Of each word's characters, and of its undetected letters."""
        characters, letters, beyond = self.characters, self.letters, self.undetected
        owner = np.r_[characters.owner, letters.owner[beyond]]
        corners = self.linked.corners[characters.rows], self.table.corners[letters.rows[beyond]]
        spans = Spans.of_lengths(np.bincount(owner, minlength=len(self)))
        return np.concatenate(corners)[owner.argsort(kind="stable")], spans

    @cached_property
    def direction(self) -> np.ndarray:
        """The way that each was read, with the weight of its characters."""
        phrase = self.table.phrases.rectangles.along[self.reading]
        own = np.where(self.characters.lengths, self.characters.sum(self.linked.direction), phrase)
        return np.where(self._out_of_column, 1, own * 1j ** self.table.quarters[self.reading])

    @cached_property
    def across_line(self) -> np.ndarray:
        """Which were read across the line that their characters were linked into."""
        return (self.table.quarters[self.reading] % 2 == 1) | self._out_of_column

    @cached_property
    def _out_of_column(self) -> np.ndarray:
        """Single characters of a column whose characters stand upright."""
        table = self.table
        column = (table.source == Source.STRAIGHTENED) & is_steep(table.phrases.rectangles.along)
        return column[self.reading] & (self.characters.lengths == 1)

    @cached_property
    def anchor(self) -> np.ndarray:
        """A character of each one's line."""
        return self.table.phrases.characters.start[self.reading]


def _by_links(linked: LinkedCharacters, table: Letters) -> np.ndarray:
    """7×W: the fields of `Hypotheses`."""
    spans, best = _linked_spans(linked)
    order = spans.start.argsort(kind="stable")
    read = table.phrases.characters
    within = Spans(*spans.start[order].searchsorted([read.start, read.stop]))
    index, reading = order[within.rows], within.owner
    fits = spans.stop[index] <= read.stop[reading]
    own, reading, best = spans[index[fits]], reading[fits], best[index[fits]]
    letters = table.between(reading, *table.character_extent(reading, own))
    return np.array([reading, own.start, own.stop, letters.start, letters.stop, best, 0 * best])


def _linked_spans(linked: LinkedCharacters) -> tuple[Spans, np.ndarray]:
    """Runs of characters, each with whether it is a linked word or only its rival."""
    words = linked.words
    apart, new_line = changes(linked.grouping.word), changes(linked.grouping.line)
    short = (words.lengths <= 2)[words.owner]
    cuts = (
        apart & (linked.link < -_DOUBTFUL_LINK),
        apart | (np.abs(linked.link) < _DOUBTFUL_LINK),
        apart & ~(short & np.roll(short, 1)),  # Letters that stand far apart.
    )
    doubtful = linked.log_odds < _DOUBTFUL_CHARACTER
    trimmed = Spans(words.start + doubtful[words.start], words.stop - doubtful[words.stop - 1])
    pairs = Spans(words.start[:-1], words.stop[1:])[linked.link[words.start[1:]] > -_WEAK_BREAK]
    rivals = [Spans.starting_at(own | new_line) for own in cuts]
    spans = Spans.join(words, *rivals, pairs, trimmed[trimmed.lengths > 0])
    first = np.unique(spans.start * (len(apart) + 1) + spans.stop, return_index=True)[1]
    return spans[first], first < len(words)


def _by_spaces(linked: LinkedCharacters, table: Letters) -> np.ndarray:
    """The same, cut at every space, at the sure ones, and at those where the links part too."""
    new, space = changes(table.spans.owner), table.is_space
    parted = np.append(changes(linked.grouping.word), True)[table.next_character]
    cuts = space, space & (table.confidence >= _SURE_SPACE), space & parted
    parts = [Spans.starting_at(new | own) for own in cuts]
    spans = Spans.join(*parts)
    reading, best = table.spans.owner[spans.start], np.arange(len(spans)) < len(parts[0])
    letters = Spans(spans.start + table.is_space[spans.start], spans.stop)
    low, high = table.extent(letters)
    own = table.characters_between(reading, low - _BESIDE, high + _BESIDE)
    # Letters with no character of their own, beyond the phrase's ends, are another phrase's.
    first, last = table.character_extent(reading, table.phrases.characters[reading])
    kept = (letters.lengths > 0) & ((own.lengths > 0) | ((first < low) & (high < last)))
    rows = [reading, own.start, own.stop, letters.start, letters.stop, 0 * best, best]
    return np.array(rows)[:, kept]
