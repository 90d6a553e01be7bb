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
    further_passes: tuple[tuple[View, ...], ...] = ()
    """Views at other scales. Each pass finds characters and lines of its own."""

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[2]


def image_of_pass(batch: Sequence[PreparedImage]) -> np.ndarray:
    """Every image's first pass comes first, and then each one's further passes."""
    index = np.arange(len(batch))
    return np.r_[index, index.repeat([len(item.further_passes) for item in batch])]


def passes_of(batch: Sequence[PreparedImage]) -> list[PreparedImage]:
    """Each pass as an image of its own, in the order of `image_of_pass`."""
    further = (PreparedImage(own.image, views) for own in batch for views in own.further_passes)
    return [*batch, *further]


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
