"""Turns proposals into the nodes of the CRF: their HOG, class, distance and colour."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.pool import CandidatePool
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.patches import PatchFrames, mask_patches
from scenetext_torch.ops.regions import Regions
from scenetext_torch.ops.resampling import resize
from scenetext_torch.ops.transfers import to_device
from scenetext_torch.ops.views import Views
from scenetext_torch.swt.hog import HOG_SIZE, hierarchical_hog
from scenetext_torch.swt.proposals import SHAPE_CUES, Outlines, Proposals
from scenetext_torch.swt.recogniser import CANONICAL_SIZE, HogRecogniser, dark_patches, squares

CUES = SHAPE_CUES + 4
FEATURES = CUES + 2 * HOG_SIZE
_FURTHER_LEVELS = 3
"""Halvings past the coarsest view, for letters that fill a photograph."""


@dataclass(frozen=True)
class HogCandidates(Candidates):
    bright: Tensor
    """Whether each is brighter than its surround."""
    faintness: Tensor
    features: Tensor
    """N×770: cues, then the HOG of the segment, and that of all of its square."""


@dataclass(frozen=True)
class Describer:
    faintness_scale: float = 100.0
    """Of eq. 1's extra term. On ICDAR 2003's training set, 30 to 300 do about as well."""
    antialias: bool = True
    """Sample each patch from the scale at which it is about as large as the HOG's."""

    def candidates(
        self, recogniser: HogRecogniser, views: Views, proposals: Sequence[Proposals], scales: int
    ) -> CandidatePool[HogCandidates]:
        """From each view's proposals. Every image has `scales` views, the finest first."""
        regions = Regions.join([part.regions for part in proposals], views.pictures)
        outlines = Outlines.join([part.outlines for part in proposals])
        regions, outlines = to_device((regions, outlines), views.image.device)
        frames, bright = squares(outlines.box), outlines.contrast > 0
        source = views.grey, regions.picture, frames
        patches = dark_patches(*(_mipmapped(*source, scales) if self.antialias else source), bright)
        own = mask_patches(views.grey, regions, frames, CANONICAL_SIZE)
        hog, whole = hierarchical_hog(patches, torch.stack([own, torch.ones_like(own)]))
        letter, distance = recogniser(hog)

        step, (low, high) = views.step[regions.picture], outlines.box.split(2, 1)
        view = regions.picture % scales
        faint = self.faintness(outlines.contrast, (high - low)[:, 1] * 2**view)
        cues = torch.stack([distance, faint, view.to(faint), bright.to(faint)], 1)
        candidates = HogCandidates(
            image=views.image[regions.picture],
            centre=frames.centre * step,
            size=(high - low) * step,
            direction=step.new_tensor([1, 0]).expand_as(step),
            colour=regions.pool(views.pictures.pixels),
            log_stroke_width=(outlines.stroke_width * step[:, 0]).log(),
            letter=letter,
            distance=distance.hypot(faint),
            bright=bright,
            faintness=faint,
            features=torch.cat([cues, outlines.cues, hog, whole], 1),
        )
        return CandidatePool(views, regions, candidates)

    def faintness(self, contrast: Tensor, height: Tensor) -> Tensor:
        """One more entry of the descriptor, from 0 to 1. The examples, being crisp, have 0.

        Normalising a HOG hides how little evidence a faint or tiny candidate has; this restores it.
        `contrast` is in grey levels, and `height` in pixels of the finest view.
        """
        return (self.faintness_scale / (self.faintness_scale + contrast.abs() * height)).sqrt()


def _mipmapped(
    grey: ImageBatch, picture: Tensor, frames: PatchFrames, scales: int
) -> tuple[ImageBatch, Tensor, PatchFrames]:
    """The same squares, each at the level where it is 21 to 42 pixels wide, or the nearest."""
    levels = []
    for index, view in enumerate(grey):
        levels.append(view)
        for _ in range(_FURTHER_LEVELS * (index % scales == scales - 1)):
            levels.append(resize(levels[-1], *(max(1, side // 2) for side in levels[-1].shape[1:])))
    pyramid, depth = ImageBatch.of(levels), scales + _FURTHER_LEVELS
    own = picture % scales
    halvings = (frames.axis[:, 0] / (CANONICAL_SIZE / 2)).log2().add(0.2).floor().long()
    level = picture // scales * depth + (own + halvings).clamp(0, depth - 1)
    sizes = (frames.axis.new_tensor(batch.sizes).flip(1) for batch in (pyramid, grey))
    factor = next(sizes)[level] / next(sizes)[picture]
    return pyramid, level, PatchFrames(frames.centre * factor, frames.axis * factor)
