"""Fits both AdaBoost steps of Cho et al.'s contextual feature."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.ensemble import AdaBoostClassifier
from torch import Tensor

from scenetext_torch.data.truth import IGNORED, TEXT, WordCrop
from scenetext_torch.ops.resampling import resize
from scenetext_torch.superpixel.adaboost import Stumps, score_features, window_features
from scenetext_torch.superpixel.extractor import brightness_strip
from scenetext_torch.superpixel.model import SuperpixelCrf


@torch.no_grad()
def fit_context(
    model: SuperpixelCrf, crops: Sequence[WordCrop], stumps: int, pixels: int, seed: int
) -> None:
    """Each step learns from its own draw of about `pixels` pixels, spread evenly over the crops."""
    generator = np.random.default_rng(seed)
    context = model.context

    def fit(step: Stumps, describe: Callable[[Tensor], Tensor]) -> None:
        rows, labels = [], []
        for crop in crops:
            pictures = model.working_pictures([crop.image])
            strip = brightness_strip(pictures, model.extraction.strip_height)
            features = strip.cut(describe(strip.image))[0].cpu()
            truth = torch.from_numpy(np.stack([crop.mask == TEXT, crop.mask == IGNORED])).float()
            text, ignored = resize(truth, *features.shape[1:]).flatten(1).numpy() > 0.5
            known = generator.permutation(np.flatnonzero(~ignored))[: pixels // len(crops) + 1]
            rows.append(features.flatten(1).numpy().T[known])
            labels.append(text[known])
        boosted = AdaBoostClassifier(n_estimators=stumps, random_state=seed)
        step.adopt(boosted.fit(np.concatenate(rows), np.concatenate(labels)))

    fit(context.local, window_features)
    fit(context.pattern, lambda grey: score_features(context.local(window_features(grey))))
