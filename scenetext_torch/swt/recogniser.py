"""Pan et al.'s recogniser (section 2.2): a forest picks the class, its examples give a distance."""

import string
from collections.abc import Sequence

import torch
from torch import Tensor

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.pool import CandidatePool
from scenetext_torch.ops.containers import FittedModule
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.patches import PatchFrames, mask_patches, sample_patches
from scenetext_torch.ops.regions import Regions
from scenetext_torch.ops.transfers import to_device
from scenetext_torch.ops.views import Views
from scenetext_torch.swt.forest import Forest
from scenetext_torch.swt.hog import HOG_SIZE, hierarchical_hog
from scenetext_torch.swt.proposals import Outlines, Proposals

ALPHABET = string.digits + string.ascii_uppercase + string.ascii_lowercase
CANONICAL_SIZE = 24
PADDING = 1.2
"""The side of a candidate's square over the longer side of its box."""
_BYTE_SCALE = 400
"""Few HOG entries pass 255/400, and those are clipped for the forest."""


def describe(
    grey: ImageBatch, picture: Tensor, box: Tensor, bright: Tensor, regions: Regions | None = None
) -> Tensor:
    """N×378 HOG of N boxes, as dark on bright. Regions, where given, mask the gradient."""
    half = (box[:, 2:] - box[:, :2]).amax(1) * (PADDING / 2)
    frames = PatchFrames(
        (box[:, :2] + box[:, 2:]) / 2, torch.stack([half, torch.zeros_like(half)], 1)
    )
    wider = PatchFrames(frames.centre, frames.axis * (1 + 2 / CANONICAL_SIZE))
    patches = sample_patches(grey, picture, wider, CANONICAL_SIZE + 2)[:, 0]
    masks = None if regions is None else mask_patches(grey, regions, frames, CANONICAL_SIZE)
    return hierarchical_hog(patches * (1 - 2 * bright.to(patches.dtype))[:, None, None], masks)


def faintness(contrast: Tensor, height: Tensor, scale: float) -> Tensor:
    """One more entry of the descriptor, from 0 to 1. The examples, being crisp, have 0.

    Normalising a HOG hides how little evidence a faint or tiny candidate has; this restores it.
    `contrast` is in grey levels, and `height` in pixels of the finest view.
    """
    return (scale / (scale + contrast.abs() * height)).sqrt()


def to_bytes(hog: Tensor) -> Tensor:
    return (hog.detach() * _BYTE_SCALE).round().clamp(max=255).byte()


class HogRecogniser(FittedModule):
    """The examples are kept as signed bytes in the HOG's principal subspace."""

    mean: Tensor
    """378."""
    basis: Tensor
    """378×D, orthonormal."""
    steps: Tensor
    """D: the length of one unit of `examples`."""
    examples: Tensor
    """62×K×D."""

    def __init__(self) -> None:
        super().__init__(
            mean=torch.zeros(HOG_SIZE),
            basis=torch.zeros(HOG_SIZE, 1),
            steps=torch.ones(1),
            examples=torch.zeros(len(ALPHABET), 1, 1, dtype=torch.int8),
        )
        self.forest = Forest()

    def forward(self, hog: Tensor) -> tuple[Tensor, Tensor]:
        """Each candidate's class, and its distance d to the nearest example of that class."""
        letter = self.forest(to_bytes(hog), len(ALPHABET)).argmax(1)
        centred = hog - self.mean
        with torch.no_grad():
            order = letter.argsort(stable=True)
            counts = torch.bincount(letter, minlength=len(ALPHABET)).tolist()
            queries = (centred @ self.basis)[order].split(counts)
            nearest = [self.steps.new_zeros(0, len(self.steps))]
            for stored, query in zip(self.examples, queries, strict=True):
                if len(query):
                    examples = stored * self.steps
                    excess = torch.addmm(examples.square().sum(1), query, examples.T, alpha=-2)
                    nearest.append(examples[excess.argmin(1)])
            example = torch.cat(nearest)[order.argsort()] @ self.basis.T
        return letter, torch.linalg.vector_norm(centred - example, dim=1)


def recognise_proposals(
    recogniser: HogRecogniser,
    views: Views,
    proposals: Sequence[Proposals],
    scales: int,
    faintness_scale: float,
) -> CandidatePool[Candidates]:
    """Each view's proposals as candidates. Every image has `scales` views, the finest first."""
    regions = Regions.join([part.regions for part in proposals], views.pictures)
    outlines = Outlines.join([part.outlines for part in proposals])
    regions, outlines = to_device((regions, outlines), views.image.device)
    hog = describe(views.grey, regions.picture, outlines.box, outlines.contrast > 0, regions)
    letter, distance = recogniser(hog)
    step, (low, high) = views.step[regions.picture], outlines.box.split(2, 1)
    height = (high - low)[:, 1] * 2 ** (regions.picture % scales)
    candidates = Candidates(
        image=views.image[regions.picture],
        centre=(low + high) / 2 * step,
        size=(high - low) * step,
        direction=step.new_tensor([1, 0]).expand_as(step),
        colour=regions.pool(views.pictures.pixels),
        log_stroke_width=(outlines.stroke_width * step[:, 0]).log(),
        letter=letter,
        distance=distance.hypot(faintness(outlines.contrast, height, faintness_scale)),
    )
    return CandidatePool(views, regions, candidates)
