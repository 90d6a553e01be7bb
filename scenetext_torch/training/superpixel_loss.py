"""Labels for superpixels, and the loss over a crop's three hypotheses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.crf import LOSSES, UNLABELLED, Schedule, log_partition
from scenetext_torch.data.truth import IGNORED, TEXT
from scenetext_torch.extraction.colours import HYPOTHESES
from scenetext_torch.extraction.features import CropFeatures
from scenetext_torch.extraction.potentials import SuperpixelPotentials
from scenetext_torch.images import resize
from scenetext_torch.models.extractor import Cut
from scenetext_torch.regions.pictures import Pictures


@dataclass(frozen=True)
class LabelledCrops:
    features: CropFeatures
    labels: Tensor
    """N: each superpixel's majority label, or `UNLABELLED` where most of it is ignored."""
    hypothesis: Tensor
    """B: the one nearest to the true text's mean colour."""

    @classmethod
    def of(cls, cut: Cut, masks: Sequence[np.ndarray]) -> Self:
        regions, features = cut.superpixels.regions, cut.features
        planes = (torch.from_numpy(np.stack([m == TEXT, m == IGNORED])).float() for m in masks)
        scaled = [resize(p, *size) for p, size in zip(planes, cut.pictures.sizes, strict=True)]
        text, ignored = regions.pool(Pictures.of(scaled).pixels.to(regions.pixel.device)).T
        ink = (text * regions.area)[:, None]
        weighted = torch.cat([regions.pool(cut.pictures.pixels.detach()) * ink, ink], 1)
        totals = ink.new_zeros(features.crops, 4).index_add(0, features.crop, weighted)
        true_colour = totals[:, :3] / totals[:, 3:].clamp(min=1e-6)
        hypothesis = (features.centres - true_colour).norm(dim=2).argmin(0)
        return cls(
            features, torch.where(ignored > 0.5, UNLABELLED, (text > 0.5).long()), hypothesis
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            CropFeatures.join([part.features for part in parts]),
            torch.cat([part.labels for part in parts]),
            torch.cat([part.hypothesis for part in parts]),
        )


def crop_losses(
    potentials: SuperpixelPotentials, crops: LabelledCrops, loss: str, schedule: Schedule
) -> Tensor:
    """B: the loss of the true labels under the true hypothesis, plus that of choosing it.

    The background's colour gives a tidy labelling too, so the choice must be learned. With the
    likelihood, the sum is the paper's loss normalised over all three hypotheses.
    """
    features, true = crops.features, crops.hypothesis[None]
    log_z = log_partition(potentials(features), schedule).view(HYPOTHESES, -1)
    labelling = LOSSES[loss](potentials(features.under(true)), crops.labels, schedule)
    return labelling - log_z.log_softmax(0).gather(0, true)[0]
