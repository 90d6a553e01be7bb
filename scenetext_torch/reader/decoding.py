"""From the reader's frames to characters, within what a user allows."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from scenetext_torch.errors import InputError
from scenetext_torch.reader.alphabet import (
    BLANK,
    FOREIGN,
    SPACE,
    UNKNOWN,
    frame_classes,
)
from scenetext_torch.reader.crops import HEIGHT
from scenetext_torch.reader.language import Prior, folded
from scenetext_torch.reader.network import FRAME
from scenetext_torch.reader.search import best_reading, rival_readings

_LISTED_ODDS = 6.0
"""A listed word wins unless the free reading is over e to this power times as likely."""
_SHORTLIST = 12
_QUIET, _ABSENT = 0.9, 0.6
"""A frame with more chance of a blank has no say, and a character with more is left out."""
_Places = list[tuple[int, int]]
"""Each character's frame, and its index in `Vocabulary.letters`."""
_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)")
"""It is written as people type it, and search for it."""
_SURE_SPACE = 0.9
_LEAST_DOUBT = 0.004
"""A stretch with less chance of any other reading is not searched."""
_SAME_PLACE = 0.25
"""Frames whose boxes' centres are nearer than this share of both widths see one character."""


@dataclass(frozen=True)
class Spelling:
    """K characters, spaces among them."""

    text: str
    confidence: np.ndarray
    boxes: np.ndarray
    """K×4, in the pixels of the crop."""
    posterior: np.ndarray
    """Under the language model, the chance of each one's whole word; NaN without it."""


class Vocabulary:
    """The characters that may be read, and the words to prefer."""

    def __init__(
        self,
        alphabet: str,
        characters: str | None = None,
        words: Iterable[str] | None = None,
        *,
        unknown: bool = False,
    ) -> None:
        """With `unknown`, a character outside the alphabet is written as U+FFFD."""
        if isinstance(words, str):
            raise InputError("words must be a list of words, not one string")
        allowed = set(alphabet if characters is None else _composed("".join(characters))) - {" "}
        if lacking := "".join(sorted(allowed - set(alphabet))):
            raise InputError(f"this model cannot read {lacking}; its alphabet is {alphabet}")
        if not allowed:
            raise InputError("the set of allowed characters is empty")
        self.letters = " " + "".join(c for c in alphabet if c in allowed)
        self._restricted = characters is not None
        self.letters += UNKNOWN * (unknown and not self._restricted)
        classes = frame_classes(alphabet)
        self._classes = np.array([classes.get(letter, FOREIGN) for letter in self.letters])
        self._cases: dict[str, list[int]] = {}
        for index, letter in enumerate(self.letters):
            self._cases.setdefault(folded(letter), []).append(index)
        entries = {
            folded(_core(part)[1]) for w in words or () for part in _composed(str(w)).split()
        }
        self._words = {word for word in entries if word and self._cases.keys() >= set(word)}
        if words is not None and not self._words:
            raise InputError("no word of the list can be written in the allowed characters")
        self._ordered = sorted(self._words)

    def spell(self, chances: np.ndarray, boxes: np.ndarray, prior: Prior | None = None) -> Spelling:
        """From one crop's T×classes probabilities, and the T×4 boxes that its frames give."""
        blank, letters = self.allowed(chances)
        # A character that is forbidden still stands there, with little confidence.
        best = np.where(chances[:, SPACE] > (1 - blank) / 2, 0, letters[:, 1:].argmax(1) + 1)
        places, posterior = _characters(best, blank, letters, boxes), np.full(len(blank), np.nan)
        if prior and not self._restricted:
            places = self._with_prior(places, blank, letters, prior, posterior)
        if self._words:
            free, places = places, self._listed(places, blank, letters)
            posterior[[frame for frame, _ in set(places) - set(free)]] = np.nan
        frames, indices = np.array(places, int).reshape(-1, 2).T
        text = self._text(places)
        if "'" in self.letters:
            text = _APOSTROPHE.sub("'", text)
        known = np.array([character != UNKNOWN for character in text], bool)
        own = _confidence(frames, indices, blank, letters)
        return Spelling(
            text, np.fmax(own, posterior[frames]) * known, boxes[frames], posterior[frames]
        )

    def allowed(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The T chances of a blank, and the T×K of `letters`."""
        return chances[:, BLANK], chances.take(self._classes, 1)

    def _with_prior(
        self,
        places: _Places,
        blank: np.ndarray,
        letters: np.ndarray,
        prior: Prior,
        posterior: np.ndarray,
    ) -> _Places:
        """Searches each doubtful stretch between sure spaces, and fills in its `posterior`."""
        frames, indices = np.array(places, int).reshape(-1, 2).T
        sure = _confidence(frames, indices, blank, letters)
        # What a frame gives to any character but those beside it, and what each of those lacks.
        others = letters.copy()
        others[(frames + np.arange(-2, 3)[:, None]).clip(0, len(blank) - 1), indices] = 0
        doubt = others.sum(1) + np.bincount(frames, 1 - sure, len(blank))
        result: _Places = []
        for own, span, space in _between(places, (indices == 0) & (sure > _SURE_SPACE), len(blank)):
            posterior[span] = 1 - (total := doubt[span].sum())
            if total > _LEAST_DOUBT:
                readings = rival_readings(blank[span], letters[span], self.letters, prior)
                text, posterior[span] = best_reading(readings, prior) if readings else ("", 0)
                if text and text != self._text(own):
                    classes = [[self.letters.index(character)] for character in text]
                    own = _align(classes, blank, letters, span)[1]
            result += own + space
        return result

    def _text(self, places: _Places) -> str:
        return "".join(self.letters[index] for _, index in places)

    def _listed(self, places: _Places, blank: np.ndarray, letters: np.ndarray) -> _Places:
        """Each word between spaces gives way to a listed one that is nearly as likely."""
        result: _Places = []
        for own, span, space in _between(places, [not index for _, index in places], len(blank)):
            text = folded(self._text(own))
            if rivals := self._rivals(text):
                free, *others = (
                    _align([self._cases[c] for c in word], blank, letters, span)
                    for word in (text, *rivals)
                )
                score, path = max(others)
                own = path if score > free[0] - _LISTED_ODDS else own
            result += own + space
        return result

    def _rivals(self, text: str) -> list[str]:
        """Listed words near the text, inside its punctuation. A number's rivals are numbers."""
        before, core, after = _core(text)
        if not core or core in self._words:
            return []
        near = process.extract(
            core,
            self._ordered,
            scorer=Levenshtein.distance,
            score_cutoff=1 + len(core) // 3,
            limit=_SHORTLIST,
        )
        numeric = 2 * sum(map(str.isdigit, core)) >= len(core)
        words = (word for word, *_ in near if not numeric or any(map(str.isdigit, word)))
        return [before + word + after for word in words]


def frame_middles(count: int) -> np.ndarray:
    """T×4: the middle of each frame in its crop, as a box of no size."""
    x, y = (np.arange(count) + 0.5) * FRAME, np.full(count, HEIGHT / 2)
    return np.stack([x, y, x, y], 1)


def _confidence(
    frames: np.ndarray, indices: np.ndarray, blank: np.ndarray, letters: np.ndarray
) -> np.ndarray:
    """Of each character, whose evidence may be spread over its frame and the two beside it."""
    near = (frames + np.array([[-1], [0], [1]])).clip(0, len(blank) - 1)
    which = letters[near, indices].sum(0) / ((1 - blank[near]).sum(0) + 1e-6)
    return (which * (1 - blank[near].prod(0))).clip(0, 1)


def _between(
    places: _Places, breaks: ArrayLike, frames: int
) -> Iterator[tuple[_Places, slice, _Places]]:
    """The characters between each two breaks, their frames, and the break after them, if any."""
    for before, after in pairwise([-1, *np.flatnonzero(breaks).tolist(), len(places)]):
        start = places[before][0] + 1 if before >= 0 else 0
        stop = places[after][0] if after < len(places) else frames
        yield places[before + 1 : after], slice(start, stop), places[after : after + 1]


def _align(
    cases: Sequence[list[int]], blank: np.ndarray, letters: np.ndarray, span: slice
) -> tuple[float, _Places]:
    """The likeliest CTC path over some frames: its score, and each character's peak.

    Each character may be any of its `cases`.
    """
    blank, letters = blank[span], letters[span]
    # The states are blanks and characters in turn. There are fewer of them than of frames.
    chances = np.repeat(blank[None], 2 * len(cases) + 1, 0)
    chances[1::2] = [letters[:, case].max(1) for case in cases]
    totals = np.zeros((len(chances), len(blank) + 1))
    totals[:, 1:] = np.log(chances + 1e-12).cumsum(1, float)
    skips = [False] * len(chances)
    skips[3::2] = [a != b for a, b in pairwise(cases)]
    # By the count of frames behind them: the best paths that enter a state, and that leave it.
    entering, leaving = np.full((2, *totals.shape), -np.inf)
    entering[:2, 0] = 0
    for state, (entered, total) in enumerate(zip(entering, totals, strict=True)):
        if state:
            entered[1:] = leaving[state - 1 - skips[state] : state, 1:].max(0)
        entered -= total
        leaving[state, 1:] = np.maximum.accumulate(entered[:-1]) + total[1:]
    state, stop = len(chances) - 1 - int(leaving[-2, -1] > leaving[-1, -1]), len(blank)
    score, places = float(leaving[state, stop]), []
    while stop:
        start = int(entering[state, :stop].argmax())
        if state % 2:
            case, frame = cases[state // 2], start + int(chances[state, start:stop].argmax())
            places.append((span.start + frame, case[letters[frame, case].argmax()]))
        skipped = skips[state] and leaving[state - 2, start] > leaving[state - 1, start]
        state, stop = state - 1 - int(skipped), start
    return score, places[::-1]


def _characters(
    best: np.ndarray, blank: np.ndarray, letters: np.ndarray, boxes: np.ndarray
) -> _Places:
    """Each character's surest frame, with its letter.

    Frames in a row are of one character where they agree on its place, or are sure of one letter.
    """
    groups: list[list[int]] = []
    middles, widths = (boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 2] - boxes[:, 0]
    near = np.diff(middles) < _SAME_PLACE * (widths[1:] + widths[:-1])
    same, space = best[1:] == best[:-1], (best[1:] == 0) | (best[:-1] == 0)
    joined = np.where(space, same, near | same & (np.maximum(blank[1:], blank[:-1]) < 0.5))
    for frame in np.flatnonzero(blank < _QUIET).tolist():
        if groups and groups[-1][-1] == frame - 1 and joined[frame - 1]:
            groups[-1].append(frame)
        else:
            groups.append([frame])
    places: _Places = []
    for group in groups:
        if blank[group].prod() < _ABSENT:
            index = int(best[group[0]] and letters[group, 1:].sum(0).argmax() + 1)
            if index or (places and places[-1][1]):
                places.append((group[letters[group, index].argmax()], index))
    return places[:-1] if places and places[-1][1] == 0 else places


def _core(text: str) -> tuple[str, str, str]:
    """The text's leading punctuation, the rest, and its trailing punctuation."""
    places = [k for k, character in enumerate(text) if character.isalnum()] or [0, -1]
    return text[: places[0]], text[places[0] : places[-1] + 1], text[places[-1] + 1 :]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
