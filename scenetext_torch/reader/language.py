"""A prior over letter sequences, from the frequencies of words in several languages.

A run of letters is either a word of the lexicon, or a name or code whose letters are all equally
likely. Its score is the log of that mixture over the code's probability alone. So a known word
gains by how common it is, and no text ever loses for being unknown.
"""

import math
import re
import zlib
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.containers import FittedModule

_LOG_STEP = 0.125
"""Frequencies are stored as bytes, in these steps of their logarithm."""
_LAST = chr(0x10FFFF)
_unpacked: dict[int, "Lexicon"] = {}
TOKEN = re.compile(r"[^\W_]+(?:['’][^\W_]+)?")


class PriorWeights(NamedTuple):
    """Learned by gradient, through the CRF's distribution over a line's readings."""

    sharpness: Any = 1.0
    """Of the reader's own log-probability."""
    language: Any = 0.0
    word_odds: Any = 0.0
    """The log-odds of a known word against a code."""
    letter_cost: Any = 3.0
    """Minus the log-probability of each letter of a code."""
    insertion: Any = 0.0
    """For each character."""
    odd_case: Any = 0.0
    """For each capital that follows a small letter."""


class Lexicon:
    """Sorted words, so that all that start alike lie together."""

    def __init__(self, words: Sequence[str], frequencies: np.ndarray) -> None:
        self._words, self._below = words, np.concatenate([[0], frequencies.cumsum()])

    def log_probability(self, letters: str, *, whole: bool = True) -> float:
        """Of this word or, unless `whole`, of all that start with it."""
        key = folded(letters).replace("’", "'")
        start = bisect_left(self._words, key)
        stop = bisect_left(self._words, key + ("\0" if whole else _LAST), start)
        return math.log(self._below[stop] - self._below[start]) if stop > start else -math.inf


@dataclass(frozen=True)
class Prior:
    lexicon: Lexicon
    weights: PriorWeights

    def __call__(self, text: str, *, finished: bool = True) -> float:
        """The score of a text. One that is not `finished` may go on to any word."""
        weights, gain = self.weights, 0.0
        for token in TOKEN.finditer(text):
            whole = finished or token.end() < len(text)
            odds = self.lexicon.log_probability(token[0], whole=whole) + weights.word_odds
            odds += weights.letter_cost * (len(token[0]) + whole)
            gain += max(odds, 0) + math.log1p(math.exp(-abs(odds)))
        return (
            weights.language * gain
            + weights.insertion * len(text)
            + weights.odd_case * odd_cases(text)
        )


class LanguageModel(FittedModule):
    """Empty until it is fitted, and then it leaves every reading alone."""

    words: Tensor
    """Sorted, one on each line, in compressed UTF-8."""
    surprises: Tensor
    """Minus the logarithm of each one's frequency, in `_LOG_STEP`s."""
    checksum: Tensor
    """Of both, so that copies of a model can share one `Lexicon`."""
    weights: Tensor

    def __init__(self) -> None:
        none = torch.zeros(0, dtype=torch.uint8)
        super().__init__(
            words=none,
            surprises=none.clone(),
            checksum=torch.tensor(0),
            weights=torch.tensor(PriorWeights()),
        )

    def set_words(self, frequencies: Mapping[str, float]) -> None:
        words = sorted(frequencies)
        packed = bytearray(zlib.compress("\n".join(words).encode(), 9))
        surprises = -np.log([frequencies[word] for word in words]) / _LOG_STEP
        self.store(
            words=torch.frombuffer(packed, dtype=torch.uint8),
            surprises=torch.from_numpy(surprises.round().clip(0, 255)),
            checksum=torch.tensor(zlib.crc32(surprises.tobytes(), zlib.crc32(packed))),
        )

    def prior(self) -> Prior | None:
        if not len(self.words):
            return None
        if (lexicon := _unpacked.get(checksum := int(self.checksum))) is None:
            words = zlib.decompress(self.words.cpu().numpy().tobytes()).decode().split("\n")
            frequencies = np.exp(-_LOG_STEP * self.surprises.cpu().numpy())
            lexicon = _unpacked[checksum] = Lexicon(words, frequencies)
        return Prior(lexicon, PriorWeights(*self.weights.tolist()))


def folded(text: str) -> str:
    """Without case, and of the same length, which `str.lower` does not promise."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def odd_cases(text: str) -> int:
    if text[1:].islower() or text.isupper():  # Most texts, and ten times as fast.
        return 0
    return sum(a.islower() and b.isupper() for a, b in pairwise(text))
