"""The contextual feature: two steps of AdaBoost on 7×7 windows (Cho et al., section III-B)."""

import math
from typing import Any

import numpy as np
import torch
from kornia.filters import box_blur, gaussian_blur2d, spatial_gradient
from torch import Tensor, nn
from torch.nn import functional

from scenetext_torch.ops.containers import FittedModule
from scenetext_torch.ops.gradients import orientation_votes
from scenetext_torch.superpixel.strip import filtered

WINDOW = 7
_BINS = 4
_SMOOTHING = 1.5


def window_features(grey: Tensor) -> Tensor:
    """F×H×W: HOG, mean differences and standard deviation, of the picture and of it smoothed.

    `grey` is 1×1×H×W. No feature depends on whether text is dark or bright.
    """
    smooth = gaussian_blur2d(grey, WINDOW, (_SMOOTHING, _SMOOTHING), "replicate")
    return torch.cat([_texture(grey), _texture(smooth)])


def score_features(score: Tensor) -> Tensor:
    """49×H×W: the first step's H×W score at each place in a pixel's window."""
    padded = functional.pad(score[None], (WINDOW // 2,) * 4, "replicate")[0]
    return padded.unfold(0, WINDOW, 1).unfold(1, WINDOW, 1).permute(2, 3, 0, 1).flatten(0, 1)


class Stumps(FittedModule):
    """An AdaBoost classifier of one-split trees. Its score is the log-odds of text."""

    feature: Tensor
    threshold: Tensor
    vote: Tensor
    """What each stump adds where its feature is over its threshold."""
    bias: Tensor

    def __init__(self) -> None:
        none = torch.zeros(0)
        super().__init__(
            feature=none.long(), threshold=none, vote=none.clone(), bias=torch.zeros(())
        )

    def adopt(self, boosted: Any) -> None:
        """Takes the stumps of a fitted scikit-learn `AdaBoostClassifier`."""
        rows, bias = [], 0.0
        for stump, weight in zip(boosted.estimators_, boosted.estimator_weights_, strict=False):
            tree = stump.tree_
            signs = weight * (2 * tree.value[:, 0].argmax(1) - 1)
            below, above = signs[1:] if tree.node_count == 3 else signs[[0, 0]]
            rows.append((max(0, tree.feature[0]), tree.threshold[0], above - below))
            bias += below / 2
        feature, threshold, vote = torch.from_numpy(np.array(rows).T.copy())
        self.store(feature=feature, threshold=threshold, vote=vote / 2, bias=torch.tensor(bias))

    def forward(self, features: Tensor) -> Tensor:
        """Scores from F×… features."""
        over = features.flatten(1).index_select(0, self.feature).gt_(self.threshold[:, None])
        return 2 * (self.vote.to(over) @ over + self.bias).view(features.shape[1:])


class BoostedContext(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.local, self.pattern = Stumps(), Stumps()

    @torch.no_grad()
    def forward(self, grey: Tensor) -> Tensor:
        """1×1×H×W likelihood of text, sh, from 1×1×H×W brightness of unit deviation."""
        first = self.local(window_features(grey))
        return self.pattern(score_features(first)).sigmoid()[None, None]


def _texture(grey: Tensor) -> Tensor:
    dx, dy = spatial_gradient(grey, "diff", normalized=False)[0].unbind(1)
    lower, lower_share, upper, upper_share = orientation_votes(dx, dy, 2 * _BINS, 2 * math.pi)
    votes = grey.new_zeros(2 * _BINS, *grey.shape[2:])
    votes.scatter_add_(0, lower.long(), lower_share).scatter_add_(0, upper.long(), upper_share)
    means = box_blur(
        torch.cat([votes[None], grey, grey.square()], 1), WINDOW, "replicate", separable=True
    )[0]
    one_way, other_way, mean, square = means.split([_BINS, _BINS, 1, 1])
    # Gradients both ways in one window are the two sides of a stroke.
    hog = one_way + other_way, one_way.minimum(other_way)
    deviation = (square - mean.square()).clamp(min=0).sqrt()
    differences = filtered(grey, _mean_differences(grey.device))[0].abs()
    return torch.cat([*hog, *(part.sum(0, keepdim=True) for part in hog), deviation, differences])


def _mean_differences(device: torch.device) -> Tensor:
    """K×7×7: the mean of a middle block or band, less the mean of the rest of the window."""
    line = torch.arange(WINDOW, device=device) - WINDOW // 2
    y, x = torch.meshgrid(line, line, indexing="ij")
    ring = x.abs().maximum(y.abs())
    bands = [across.abs() <= 1 for across in (x, y, x + y, x - y)]
    middles = torch.stack([ring == 0, ring <= 1, *bands, x < 0, y < 0]).float()
    rest = 1 - middles
    differences = middles / middles.sum((1, 2), keepdim=True) - rest / rest.sum(
        (1, 2), keepdim=True
    )
    # Brightness is 0 at the crop's border, so the last two compare a block with that.
    return torch.cat([differences, (middles / middles.sum((1, 2), keepdim=True))[:2]])
