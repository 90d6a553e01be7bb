"""Word hypotheses as tensors, for other models."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.detection.assembly import BoxMargin, enclose_words
from scenetext_torch.detection.words import WordHypothesis, mean_of_rows
from scenetext_torch.inference.model import Words
from scenetext_torch.ops.rectangles import coordinates


def word_tensors(
    hypotheses: Sequence[WordHypothesis],
    margin: BoxMargin,
    logits: Tensor,
    cues: Tensor,
    character_features: Tensor,
) -> Words:
    """`character_features` has a row for each candidate that the hypotheses' `rows` count."""
    quads = coordinates(enclose_words(hypotheses, margin)[1].corners)
    image = torch.tensor(
        [word.image for word in hypotheses], dtype=torch.long, device=logits.device
    )
    rows = [word.rows for word in hypotheses]
    members = np.concatenate([np.zeros(0, int), *rows])
    pooled = mean_of_rows(character_features, members, np.array([*map(len, rows)], int))
    features = torch.cat([pooled, cues], 1)
    return Words(torch.from_numpy(quads).float().to(logits.device), image, logits, features)
