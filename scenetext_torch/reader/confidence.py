"""The chance that a word's text is exactly right."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from scenetext_torch.reader.alphabet import UNKNOWN
from scenetext_torch.reader.reading import Reading

GIVEN, DETECTED = range(2)
"""Where a word's box came from. A detected one may have lost a letter, so each has its weights."""
TEXT_CUES = 7
_CASELESS = frozenset("cosuvwxzCOSUVWXZ0Il1|")
"""Alone, each of these looks like another."""


class TextConfidence(nn.Module):
    """A logistic model, fitted on validation words. Until then it is its first cue."""

    weights: Tensor
    """For each source of boxes; the last is the intercept."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weights", torch.eye(TEXT_CUES + 1)[0].repeat(2, 1))

    def forward(self, cues: np.ndarray, source: int) -> np.ndarray:
        """From W×cues. An empty text, or one with an unknown character, is never right."""
        return np.nan_to_num(logistic(cues, self.weights[source]))


def logistic(cues: np.ndarray, weights: Tensor) -> np.ndarray:
    """The last weight is the intercept."""
    own = weights.cpu().double().numpy()
    return 0.5 + 0.5 * np.tanh((cues @ own[:-1] + own[-1]) / 2)


def text_cues(
    text: str, confidence: np.ndarray, posterior: np.ndarray, reading: Reading, box_odds: float = 0
) -> list[float]:
    """Of some characters of a reading. NaN where they cannot be right."""
    if not text or UNKNOWN in text:
        return [math.nan] * TEXT_CUES
    # Characters of one word share their posterior.
    sure = float(np.unique(posterior).prod() if np.isfinite(posterior).all() else confidence.prod())
    odds = math.log((sure + 1e-4) / (1 - sure + 1e-4))
    marks = not (text[0].isalnum() and text[-1].isalnum())
    return [
        odds,
        10 * (reading.legibility - 1),
        1 / len(text),
        len(text) / 10,
        marks,
        _CASELESS.issuperset(text),
        box_odds,
    ]


def given_text_cues(readings: Sequence[Reading]) -> np.ndarray:
    """W×cues of whole readings."""
    rows = [text_cues(own.text, own.confidence, own.posterior, own) for own in readings]
    return np.array(rows, float).reshape(-1, TEXT_CUES)
