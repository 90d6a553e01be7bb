"""Fits the confidence of words, and the least confidence to report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from scenetext_torch.data.truth import TrueWord
from scenetext_torch.detection.assembly import assemble
from scenetext_torch.detection.linking import WordDecisions
from scenetext_torch.metrics.matching import judge_polygons
from scenetext_torch.models.context_crf import ContextCrf
from scenetext_torch.models.detector import Prepared
from scenetext_torch.training.thresholds import best_cut

_FEWEST = 10
"""With fewer right or fewer wrong words than this, the calibration is left as it is."""


@dataclass(frozen=True)
class Outcomes:
    """Every word of one image that the `iou` protocol counts, before any threshold."""

    features: np.ndarray
    right: np.ndarray
    true_words: int

    @classmethod
    def of(cls, model: ContextCrf, image: Prepared, truth: Sequence[TrueWord]) -> Self:
        linked = model.link(model.infer([image], None))
        # Each character's row stands in for a confidence, to trace words back to their features.
        rows = np.arange(len(linked.log_odds))
        lines = assemble(
            linked.characters, rows, linked.grouping, model.settings.alphabet, [image.size]
        )
        words = [word for line in lines[0] for word in line.words]
        right, counted = judge_polygons(truth, words, spelling=False)
        features = linked.features[[int(word.characters[0].confidence) for word in words]]
        return cls(features[counted], right[counted], sum(not word.ignored for word in truth))


def calibrate(decisions: WordDecisions, outcomes: Sequence[Outcomes]) -> float:
    """A logistic fit, then one pass over its sorted chances. Returns the F that they give."""
    features = np.concatenate([image.features for image in outcomes])
    right = np.concatenate([image.right for image in outcomes])
    true_words = sum(image.true_words for image in outcomes)
    enough = min(right.sum(), (~right).sum()) >= _FEWEST
    if enough:
        fit = LogisticRegression(max_iter=1000).fit(features[:, :-1], right)
        decisions.calibration.copy_(torch.from_numpy(np.append(fit.coef_, fit.intercept_)))
    chance = expit(features @ decisions.calibration.cpu().numpy())
    if enough:
        hits, counts = torch.from_numpy(right), torch.arange(1, len(right) + 1)
        cut = best_cut(
            torch.from_numpy(chance), lambda o: hits[o].cumsum(0) / (counts + true_words)
        )
        decisions.confidence.copy_(cut)
    reported = chance >= decisions.confidence.item()
    return float(2 * right[reported].sum() / max(1, reported.sum() + true_words))
