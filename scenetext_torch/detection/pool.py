"""What a detector works on: prepared images, and the candidates that it finds in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import non_maximum_suppression
from scenetext_torch.ops.regions import Regions
from scenetext_torch.ops.views import View, Views


@dataclass(frozen=True)
class PreparedImage:
    """An image, with the work on it that needs no weights. A DataLoader's worker can make it."""

    image: Tensor
    views: tuple[View, ...] = ()
    given: np.ndarray | None = None
    """W×4×2: the words that a user has found by other means."""

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[2]


def numbered_views(batch: Sequence[PreparedImage]) -> list[tuple[int, View]]:
    return [(index, view) for index, item in enumerate(batch) for view in item.views]


@dataclass(frozen=True)
class CandidatePool[SomeCandidates: Candidates]:
    """A batch's candidates, and their pixels."""

    views: Views
    regions: Regions
    candidates: SomeCandidates

    def after_nms(self, iou: float) -> "CandidatePool[SomeCandidates]":
        keep = non_maximum_suppression(self.candidates, iou)
        return CandidatePool(self.views, self.regions[keep], self.candidates[keep])

    def text_map(self, marginals: Tensor, shape: Sequence[int]) -> Tensor:
        """B×1×H×W for a batch of that shape: the likeliest candidate's marginal at each pixel."""
        maps = self.regions.paint(marginals, self.views.pictures)
        return self.views.merge(maps, shape[0], shape[2], shape[3])
