"""The chance that a word is right."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.reader.confidence import TEXT_CUES, logistic, text_cues

CUES, READING_CUES = 6, 4
HOPELESS = 0.03
"""Words that are less likely than this before reading are not read, unless they are asked for."""


class WordConfidence(nn.Module):
    """Fitted on validation images, to the scores that prediction gives."""

    weights: Tensor
    """Of a logistic model; the last is its intercept."""
    threshold: Tensor
    """The least chance to report."""

    def __init__(self, cues: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.eye(cues + 1)[0] / 2)
        self.register_buffer("threshold", torch.tensor(0.5))

    def forward(self, cues: np.ndarray) -> np.ndarray:
        """From W×cues."""
        return logistic(cues, self.weights)


def word_cues(
    linked: LinkedCharacters, hypotheses: Sequence[WordHypothesis], *, read: bool
) -> np.ndarray:
    """W×6 from detection, and four more from reading."""
    found, line = linked.characters, linked.grouping.line
    fill = (found.size[:, 1] / found.word_height).log().abs().numpy()
    each = np.stack([linked.log_odds.clip(max=8), found.clutter.numpy().clip(-8), fill], 1)
    in_line = np.bincount(line)
    rows = []
    for hypothesis in hypotheses:
        count = len(hypothesis.rows)
        sure, clutter, odd = each[hypothesis.rows].mean(0).tolist()
        # A short word may be a scrap of a longer one, unless it is all of its line.
        scrap = (count < in_line[hypothesis.line]) / count
        rows.append([sure, clutter, odd, 1 / count, scrap, sure / count])
        if read and (reading := hypothesis.reading):
            wordlike = any(map(str.isalnum, hypothesis.letters))
            excess = abs(np.log((len(hypothesis.letters) + 1) / (count + 1)))
            rows[-1] += [min(reading.text_odds, 8), 4 * reading.legibility, wordlike, 2 * excess]
    return np.array(rows, float).reshape(-1, CUES + read * READING_CUES)


def detected_text_cues(words: Sequence[WordHypothesis]) -> np.ndarray:
    """W×cues of words that have been read, and have their confidence."""
    rows = []
    for word in words:
        assert word.reading and word.letter_posterior is not None
        odds = math.log((word.confidence + 1e-3) / (1 - word.confidence + 1e-3))
        own = "".join(word.letters), word.letter_confidence, word.letter_posterior
        rows.append(text_cues(*own, word.reading, odds))
    return np.array(rows, float).reshape(-1, TEXT_CUES)
