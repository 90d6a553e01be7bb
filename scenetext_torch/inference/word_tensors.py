"""Word hypotheses as tensors, for other models."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.detection.assembly import BoxMargin, enclose
from scenetext_torch.detection.words import WordHypothesis, mean_of_characters
from scenetext_torch.inference.model import Words


def word_tensors(
    hypotheses: Sequence[WordHypothesis],
    margin: BoxMargin,
    logits: Tensor,
    cues: Tensor,
    character_features: Tensor,
) -> Words:
    """`character_features` has a row for each candidate that the hypotheses' `rows` count."""
    quads = [enclose(word.character_quads, word.direction, margin)[1] for word in hypotheses]
    image = torch.tensor(
        [word.image for word in hypotheses], dtype=torch.long, device=logits.device
    )
    pooled = mean_of_characters(character_features, hypotheses)
    return Words(
        torch.from_numpy(np.reshape(quads, (-1, 4, 2))).float().to(logits.device),
        image,
        logits,
        torch.cat([pooled, cues], 1),
    )
