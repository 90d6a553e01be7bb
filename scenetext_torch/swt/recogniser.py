"""Pan et al.'s recogniser (section 2.2): a forest picks the class, its examples give a distance."""

import string

import torch
from torch import Tensor

from scenetext_torch.ops.containers import FittedModule
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.patches import PatchFrames, sample_patches
from scenetext_torch.swt.forest import Forest
from scenetext_torch.swt.hog import HOG_SIZE

ALPHABET = string.digits + string.ascii_uppercase + string.ascii_lowercase
CANONICAL_SIZE = 24
PADDING = 1.2
"""The side of a candidate's square over the longer side of its box."""
_BYTE_SCALE = 400
"""Few HOG entries pass 255/400, and those are clipped for the forest."""


def squares(box: Tensor) -> PatchFrames:
    """N boxes, padded to squares."""
    half = (box[:, 2:] - box[:, :2]).amax(1) * (PADDING / 2)
    axis = torch.stack([half, torch.zeros_like(half)], 1)
    return PatchFrames((box[:, :2] + box[:, 2:]) / 2, axis)


def dark_patches(grey: ImageBatch, picture: Tensor, frames: PatchFrames, bright: Tensor) -> Tensor:
    """N×26×26, as dark on bright: the canonical size, and a border for the gradient."""
    wider = PatchFrames(frames.centre, frames.axis * (1 + 2 / CANONICAL_SIZE))
    patches = sample_patches(grey, picture, wider, CANONICAL_SIZE + 2)[:, 0]
    return patches * (1 - 2 * bright.to(patches.dtype))[:, None, None]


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
