"""The text kernels of a batch's views, which tell whether two candidates share a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from scenetext_torch.context.candidates import ViewMaps
from scenetext_torch.context.potentials import PATH_POINTS, LearnedCandidates
from scenetext_torch.detection.graph import Pairs
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.patches import sample_points
from scenetext_torch.ops.views import Views


@dataclass(frozen=True)
class TextKernels:
    """The logit of a word's kernel in V views. It is all that pairs need of the maps."""

    logits: ImageBatch
    origin: Tensor
    step: Tensor
    """As in `Views`."""

    @classmethod
    def of(cls, views: Views, maps: ViewMaps) -> Self:
        logits = ImageBatch(maps.heatmaps.pixels[:, :1].clone(), maps.heatmaps.sizes)
        return cls(logits, views.origin, views.step)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((p.logits.pixels, p.origin, p.step) for p in parts), strict=True)
        pixels, origin, step = map(torch.cat, columns)
        return cls(ImageBatch(pixels, sum((p.logits.sizes for p in parts), ())), origin, step)

    def between(self, candidates: LearnedCandidates, pairs: Pairs) -> Tensor:
        """E×2×8: from centre to centre, in the view of each end."""
        start, stop = candidates.centre[pairs.edges][:, :, None]
        steps = torch.linspace(0, 1, PATH_POINTS, device=start.device, dtype=start.dtype)
        view = candidates.view[pairs.edges].flatten()
        path = start.lerp(stop, steps[:, None]).repeat(2, 1, 1)
        points = (path - self.origin[view, None]) / self.step[view, None] / 2
        samples = sample_points(self.logits, view, points)
        return samples.view(2, len(pairs), PATH_POINTS).transpose(0, 1)
