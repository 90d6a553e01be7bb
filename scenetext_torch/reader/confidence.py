"""The chance that the text of a given box is exactly right."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from scenetext_torch.ops.probabilities import sigmoid
from scenetext_torch.reader.alphabet import UNKNOWN
from scenetext_torch.reader.reading import Reading

_CUES = 6
CASELESS = frozenset("cosuvwxzCOSUVWXZ0Il1|")
"""Alone, each of these looks like another."""


class TextConfidence(nn.Module):
    """A logistic model, fitted on validation words. Until then it is its first cue."""

    weights: Tensor
    """The last is the intercept."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weights", torch.eye(_CUES + 1)[0])

    def forward(self, cues: np.ndarray) -> np.ndarray:
        """From W×cues. An empty text, or one with an unknown character, is never right."""
        own = self.weights.cpu().double().numpy()
        return np.nan_to_num(sigmoid(cues @ own[:-1] + own[-1]))


def given_text_cues(readings: Sequence[Reading]) -> np.ndarray:
    """W×cues, NaN where a text cannot be right."""
    return np.array([*map(_cues, readings)], float).reshape(-1, _CUES)


def _cues(reading: Reading) -> list[float]:
    text, sure = reading.text, reading.text_chance
    if not text or UNKNOWN in text:
        return [math.nan] * _CUES
    if math.isnan(sure):
        sure = float(reading.confidence.prod())
    return [
        math.log((sure + 1e-4) / (1 - sure + 1e-4)),
        10 * (reading.legibility - 1),
        1 / len(text),
        len(text) / 10,
        not (text[0].isalnum() and text[-1].isalnum()),
        CASELESS.issuperset(text),
    ]
