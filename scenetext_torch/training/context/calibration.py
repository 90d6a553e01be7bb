"""Fits the confidence of words, and the least confidence to report."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from scenetext_torch.context.confidence import WordConfidence, word_cues
from scenetext_torch.context.model import ContextCrf
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.detection.assembly import word_of
from scenetext_torch.detection.pool import PreparedImage
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.metrics.matching import MatchCounts, count_matches
from scenetext_torch.results import Word
from scenetext_torch.training.matching import right_words
from scenetext_torch.training.thresholds import best_cut

_FEWEST = 10
"""With fewer right or fewer wrong words than this, the calibration is left as it is."""


@dataclass(frozen=True)
class Outcomes:
    """Every word of one image, before any threshold."""

    cues: np.ndarray
    hypotheses: list[WordHypothesis]
    words: list[Word]
    truth: Sequence[TrueWord]

    @classmethod
    def both(cls, model: ContextCrf, image: PreparedImage, truth: Sequence[TrueWord]) -> list[Self]:
        """Unread, and read."""
        linked, unread = model.group(model.detect_characters([image]))
        read = model.read_words(linked, unread, [image], DetectOptions())
        return [
            cls(
                word_cues(linked, own, read=own is read),
                own,
                [word_of(d, image.size, model.settings.margin) for d in own],
                truth,
            )
            for own in (unread, read)
        ]


def calibrate(confidence: WordConfidence, outcomes: Sequence[Outcomes]) -> None:
    """A logistic fit, then one pass over its sorted chances."""
    rows, rights, true_words = [], [], 0
    for image in outcomes:
        right, counted = right_words(image.truth, image.words)
        rows.append(image.cues[counted])
        rights.append(right[counted])
        true_words += sum(not (word.ignored or word.line) for word in image.truth)
    cues, right = np.concatenate(rows), np.concatenate(rights)
    if not fit_logistic(confidence.weights, cues, right):
        return
    hits, counts = torch.from_numpy(right), torch.arange(1, len(right) + 1)
    chances = torch.from_numpy(confidence(cues))
    confidence.threshold.copy_(
        best_cut(chances, lambda o: hits[o].cumsum(0) / (counts + true_words))
    )


def fit_logistic(weights: Tensor, cues: np.ndarray, right: np.ndarray) -> bool:
    """Writes the weights and then the intercept, unless there is too little to fit."""
    if min(right.sum(), (~right).sum()) < _FEWEST:
        return False
    fit = LogisticRegression(max_iter=1000).fit(cues, right)
    weights.copy_(torch.from_numpy(np.append(fit.coef_, fit.intercept_)))
    return True


def reported_f(confidence: WordConfidence, outcomes: Sequence[Outcomes]) -> float:
    """F under `iou` of the words that pass the threshold."""
    least = confidence.threshold.item()
    return MatchCounts.total(
        count_matches(
            "iou", image.truth, list(compress(image.words, confidence(image.cues) >= least))
        )
        for image in outcomes
    ).metrics()["f"]
