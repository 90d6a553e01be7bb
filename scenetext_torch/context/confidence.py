"""The chance that a word is right."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.context.potentials import LearnedCandidates
from scenetext_torch.detection.words import WordHypothesis, mean_of_characters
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

    def logits(self, cues: Tensor) -> Tensor:
        return cues @ self.weights[:-1] + self.weights[-1]


def word_cues(
    linked: LinkedCharacters, hypotheses: Sequence[WordHypothesis], *, read: bool
) -> np.ndarray:
    """W×6 from detection, and four more from reading."""
    log_odds = torch.from_numpy(linked.log_odds)
    cues = detection_cues(linked.characters, log_odds, linked.grouping.line, hypotheses)
    rows = []
    for word in hypotheses if read else ():
        reading = word.reading
        assert reading
        wordlike = any(map(str.isalnum, word.letters))
        excess = abs(np.log((len(word.letters) + 1) / (len(word.rows) + 1)))
        rows.append([min(reading.text_odds, 8), 4 * reading.legibility, wordlike, 2 * excess])
    return np.c_[cues.numpy(), np.array(rows, float).reshape(len(cues), read * READING_CUES)]


def detection_cues(
    found: LearnedCandidates, log_odds: Tensor, line: np.ndarray, words: Sequence[WordHypothesis]
) -> Tensor:
    """W×6, differentiable in the characters. `line` has each character's."""
    fill = (found.size[:, 1] / found.word_height).log().abs()
    each = torch.stack([log_odds.clamp(max=8), found.clutter.clamp(min=-8), fill], 1)
    means, in_line = mean_of_characters(each, words), np.bincount(line)
    sizes = [(len(word.rows), len(word.rows) < in_line[word.line]) for word in words]
    # A short word may be a scrap of a longer one, unless it is all of its line.
    count, scrap = means.new_tensor(np.reshape(sizes, (-1, 2))).split(1, 1)
    return torch.cat([means, 1 / count, scrap / count, means[:, :1] / count], 1)


def detected_text_cues(words: Sequence[WordHypothesis]) -> np.ndarray:
    """W×cues of words that have been read, and have their confidence."""
    rows = []
    for word in words:
        assert word.reading and word.letter_posterior is not None
        odds = math.log((word.confidence + 1e-3) / (1 - word.confidence + 1e-3))
        own = "".join(word.letters), word.letter_confidence, word.letter_posterior
        rows.append(text_cues(*own, word.reading, odds))
    return np.array(rows, float).reshape(-1, TEXT_CUES)
