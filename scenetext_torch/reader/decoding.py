"""From the reader's frames to characters, within what a user allows."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from scenetext_torch.errors import InputError
from scenetext_torch.reader.crops import HEIGHT
from scenetext_torch.reader.network import BLANK, FIRST_LETTER, FRAME, SPACE

_LISTED_ODDS = 6.0
"""A listed word wins unless the free reading is over e to this power times as likely."""
_SHORTLIST = 12
_QUIET, _ABSENT = 0.9, 0.6
"""A frame with more chance of a blank has no say, and a character with more is left out."""
_SAME_PLACE = 0.25
"""Frames whose boxes' centres are nearer than this share of both widths see one character."""


@dataclass(frozen=True)
class Spelling:
    """K characters, spaces among them."""

    text: str
    confidence: np.ndarray
    boxes: np.ndarray
    """K×4, in the pixels of the crop."""


class Vocabulary:
    """The characters that may be read, and the words to prefer."""

    def __init__(
        self, alphabet: str, characters: str | None = None, words: Iterable[str] | None = None
    ) -> None:
        if isinstance(words, str):
            raise InputError("words must be a list of words, not one string")
        allowed = set(alphabet if characters is None else _composed("".join(characters))) - {" "}
        if unknown := "".join(sorted(allowed - set(alphabet))):
            raise InputError(f"this model cannot read {unknown}; its alphabet is {alphabet}")
        if not allowed:
            raise InputError("the set of allowed characters is empty")
        self.letters = " " + "".join(c for c in alphabet if c in allowed)
        self._classes = np.array(
            [SPACE, *(FIRST_LETTER + alphabet.index(c) for c in self.letters[1:])]
        )
        self._cases: dict[str, list[int]] = {}
        for index, letter in enumerate(self.letters):
            self._cases.setdefault(_folded(letter), []).append(index)
        entries = {
            _folded(_core(part)[1]) for w in words or () for part in _composed(str(w)).split()
        }
        self._words = {word for word in entries if word and self._cases.keys() >= set(word)}
        if words is not None and not self._words:
            raise InputError("no word of the list can be written in the allowed characters")
        self._ordered = sorted(self._words)

    def spell(self, chances: np.ndarray, boxes: np.ndarray) -> Spelling:
        """From one crop's T×classes probabilities, and the T×4 boxes that its frames give."""
        blank, letters = chances[:, BLANK], chances.take(self._classes, 1)
        # A character that is foreign or forbidden still stands there, with little confidence.
        best = np.where(chances[:, SPACE] > (1 - blank) / 2, 0, letters[:, 1:].argmax(1) + 1)
        places = _characters(best, blank, letters, boxes)
        if self._words:
            places = self._listed(places, np.log(blank + 1e-12), np.log(letters + 1e-12))
        frames, indices = np.array(places, int).reshape(-1, 2).T
        text = "".join(self.letters[index] for index in indices.tolist())
        # A character's evidence may be spread over its frame and the two beside it.
        near = (frames + np.array([[-1], [0], [1]])).clip(0, len(blank) - 1)
        which = letters[near, indices].sum(0) / ((1 - blank[near]).sum(0) + 1e-6)
        return Spelling(text, (which * (1 - blank[near].prod(0))).clip(0, 1), boxes[frames])

    def _listed(
        self, places: list[tuple[int, int]], blank: np.ndarray, letters: np.ndarray
    ) -> list[tuple[int, int]]:
        """Each word between spaces gives way to a listed one that is nearly as likely."""
        spaces = [k for k, (_, index) in enumerate(places) if index == 0]
        result: list[tuple[int, int]] = []
        for before, after in zip([-1, *spaces], [*spaces, len(places)], strict=True):
            own = places[before + 1 : after]
            start = places[before][0] + 1 if before >= 0 else 0
            frames = slice(start, places[after][0] if after < len(places) else None)
            text = _folded("".join(self.letters[index] for _, index in own))
            if rivals := self._rivals(text):
                free = self._align(text, blank[frames], letters[frames])[0]
                score, path = max(self._align(r, blank[frames], letters[frames]) for r in rivals)
                if score > free - _LISTED_ODDS:
                    own = [(start + frame, index) for frame, index in path]
            result += own + places[after : after + 1]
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

    def _align(
        self, text: str, blank: np.ndarray, letters: np.ndarray
    ) -> tuple[float, list[tuple[int, int]]]:
        """The likeliest CTC path for a text in any case: its score, and each character's peak."""
        cases = [self._cases[character] for character in text]
        scores = np.repeat(blank[:, None], 2 * len(text) + 1, 1)
        scores[:, 1::2] = np.stack([letters[:, case].max(1) for case in cases], 1)
        skip = np.full(scores.shape[1], -np.inf)
        skip[3::2][[a != b for a, b in pairwise(text)]] = 0
        best = np.full(scores.shape[1] + 2, -np.inf)
        best[2] = 0
        moves = []
        for frame in scores:
            ways = np.stack([best[2:], best[1:-1], best[:-2] + skip])
            moves.append(ways.argmax(0))
            best[2:] = ways.max(0) + frame
        state = scores.shape[1] - 1 - int(best[-2] > best[-1])
        total = float(best[state + 2])
        peaks: dict[int, tuple[float, int]] = {}
        for index in reversed(range(len(scores))):
            if state % 2:
                peaks[state] = max(peaks.get(state, (-np.inf, 0)), (scores[index, state], index))
            state -= moves[index][state]
        frames = [peaks[state][1] for state in sorted(peaks)]
        pairs = zip(frames, cases, strict=False)
        return total, [(t, case[letters[t, case].argmax()]) for t, case in pairs]


def frame_middles(count: int) -> np.ndarray:
    """T×4: the middle of each frame in its crop, as a box of no size."""
    x, y = (np.arange(count) + 0.5) * FRAME, np.full(count, HEIGHT / 2)
    return np.stack([x, y, x, y], 1)


def _characters(
    best: np.ndarray, blank: np.ndarray, letters: np.ndarray, boxes: np.ndarray
) -> list[tuple[int, int]]:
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
    places: list[tuple[int, int]] = []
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


def _folded(text: str) -> str:
    """Without case, and of the same length, which `str.lower` does not promise."""
    return "".join(character.lower()[0] for character in text).replace("ς", "σ")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
