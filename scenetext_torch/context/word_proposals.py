"""Rival words: each way to cut a phrase, by its links and by the spaces of its readings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scenetext_torch.context.linking import NO_LINK, LinkedCharacters
from scenetext_torch.context.phrases import Phrase
from scenetext_torch.detection.candidates import frame_of
from scenetext_torch.detection.words import WordHypothesis, snap_to_characters
from scenetext_torch.reader.reading import Reading

_DOUBTFUL_LINK = 2.5
_DOUBTFUL_CHARACTER = 1.0
"""Log-odds within which the other answer is proposed too."""
_SURE_SPACE = 0.9
_BESIDE = 0.2
"""A letter and a character meet up to this share of the phrase's height apart."""


class CutCues(NamedTuple):
    """What speaks for a word's two ends, and against any cut inside it."""

    by_links: bool
    by_spaces: bool
    """Whether the best guess of each proposed it."""
    looser_end: float
    tighter_end: float
    weakest_link: float
    share_of_phrase: float
    unread_characters: float = 0
    undetected_letters: float = 0
    """Letters beyond its first or its last detected character."""
    weaker_space: float = 0
    """The chance of a space at its less certain end: 1 where the reading ends there."""
    surer_space: float = 0
    inner_space: float = 0
    alone: bool = False
    """Whether it comes from a reading of one linked word in its own box."""


class Proposal(NamedTuple):
    word: WordHypothesis
    cues: CutCues


def unread_words(linked: LinkedCharacters, phrase: Phrase) -> Iterator[Proposal]:
    directions = linked.characters.direction.numpy()
    sure = 1 / (1 + np.exp(-linked.log_odds[phrase.rows].clip(-20)))
    for (start, stop), best in _linked_spans(linked, phrase).items():
        rows, quads = phrase.rows[start:stop], phrase.quads[start:stop]
        place = phrase.image, phrase.line, rows, quads, directions[rows].sum(0)
        word = WordHypothesis(*place, 0, [""] * len(rows), sure[start:stop], quads)
        yield Proposal(word, CutCues(best, False, *_link_cues(linked, phrase, start, stop)))


@dataclass
class ReadPhrase:
    """A phrase's characters beside the letters of one reading, on the axis of that reading."""

    linked: LinkedCharacters
    phrase: Phrase
    reading: Reading
    alone: bool

    def __post_init__(self) -> None:
        phrase, reading = self.phrase, self.reading
        x, y = frame_of(phrase.quad[1] - phrase.quad[0])[0]
        self._direction = np.array([(x, y), (-y, x), (-x, -y), (y, -x)][reading.quarters])
        self._quads = snap_to_characters(reading.quads, phrase.quads)
        self._characters, self._letters = (
            phrase.quads @ self._direction,
            reading.quads @ self._direction,
        )
        self._character_x = self._characters.mean(1)
        self._letter_x = np.maximum.accumulate(self._letters.mean(1))
        self._space = reading.confidence * [letter == " " for letter in reading.text]
        self._is_letter = np.array([letter != " " for letter in reading.text], bool)
        self._beside = _BESIDE * math.dist(phrase.quad[0], phrase.quad[3])

    def words(self) -> Iterator[Proposal]:
        """Cut at the spaces, at the sure ones only, and by the links."""
        spans: dict[tuple[int, int, int, int], list[bool]] = {}
        for least in (0, _SURE_SPACE):
            cuts = np.flatnonzero(~self._is_letter & (self._space >= least)).tolist()
            for before, stop in pairwise([-1, *cuts, len(self._space)]):
                if stop > before + 1:
                    span = *self._characters_of(before + 1, stop), before + 1, stop
                    spans.setdefault(span, [False, not least])
        for (first, last), best in _linked_spans(self.linked, self.phrase).items():
            spans.setdefault((first, last, *self._letters_of(first, last)), [False, False])[0] |= (
                best
            )
        low, high = self._characters.min(), self._characters.max()
        for span, (by_links, by_spaces) in spans.items():
            # Letters with no character of their own, beyond the phrase's ends, are another's.
            if span[0] < span[1] or low < self._letter_x[span[2]] < high:
                yield self._proposal(*span, by_links, by_spaces)

    def _characters_of(self, start: int, stop: int) -> tuple[int, int]:
        extent, x = self._letters[start:stop], self._character_x
        own = np.flatnonzero((x > extent.min() - self._beside) & (x < extent.max() + self._beside))
        return (int(own[0]), int(own[-1]) + 1) if len(own) else (0, 0)

    def _letters_of(self, first: int, last: int) -> tuple[int, int]:
        extent = self._characters[first:last]
        start, stop = self._letter_x.searchsorted([extent.min(), extent.max()]).tolist()
        own = start + np.flatnonzero(self._is_letter[start:stop])
        return (int(own[0]), int(own[-1]) + 1) if len(own) else (0, 0)

    def _proposal(
        self, first: int, last: int, start: int, stop: int, by_links: bool, by_spaces: bool
    ) -> Proposal:
        phrase, reading = self.phrase, self.reading
        letters = start + np.flatnonzero(self._is_letter[start:stop])
        extent, x = self._characters[first:last], self._letter_x[letters]
        beyond = letters[(x < extent.min(initial=np.inf)) | (x > extent.max(initial=-np.inf))]
        own, centres = self._letters[start:stop], self._character_x[first:last]
        unread = (centres < own.min(initial=np.inf)) | (centres > own.max(initial=-np.inf))
        word = WordHypothesis(
            phrase.image,
            phrase.line,
            phrase.rows[first:last],
            np.concatenate([phrase.quads[first:last], self._quads[beyond]]),
            self._direction * max(1, last - first),
            0,
            [reading.text[k] for k in letters.tolist()],
            reading.confidence[letters],
            self._quads[letters],
            reading,
            reading.posterior[letters],
        )
        ends = [self._space[k] if 0 <= k < len(self._space) else 1 for k in (start - 1, stop)]
        cues = CutCues(
            by_links,
            by_spaces,
            *_link_cues(self.linked, phrase, first, last),
            unread.sum(),
            len(beyond),
            *sorted(ends),
            self._space[start:stop].max(initial=0),
            self.alone,
        )
        return Proposal(word, cues)


def _linked_spans(linked: LinkedCharacters, phrase: Phrase) -> dict[tuple[int, int], bool]:
    """Runs of characters, each with whether it is a linked word or only its rival."""
    rows = phrase.rows
    apart, links = np.diff(linked.grouping.word[rows]) != 0, linked.link[rows[1:]]
    spans: dict[tuple[int, int], bool] = {}
    for cuts in (
        apart,
        apart & (links < -_DOUBTFUL_LINK),
        apart | (np.abs(links) < _DOUBTFUL_LINK),
    ):
        for span in pairwise([0, *(np.flatnonzero(cuts) + 1).tolist(), len(rows)]):
            spans.setdefault(span, cuts is apart)
    doubtful = (linked.log_odds[rows] < _DOUBTFUL_CHARACTER).tolist()
    for start, stop in [span for span, best in spans.items() if best]:
        if (inner := (start + doubtful[start], stop - doubtful[stop - 1]))[0] < inner[1]:
            spans.setdefault(inner, False)
    return spans


def _link_cues(
    linked: LinkedCharacters, phrase: Phrase, start: int, stop: int
) -> tuple[float, float, float, float]:
    if start == stop:
        return 0, 0, 0, 0
    first = phrase.rows[start]
    links = [*linked.link[first : first + stop - start + 1].tolist(), NO_LINK][: stop - start + 1]
    looser, tighter = sorted((links[0], links[-1]))
    return looser, tighter, min(links[1:-1], default=-NO_LINK), (stop - start) / len(phrase.rows)
