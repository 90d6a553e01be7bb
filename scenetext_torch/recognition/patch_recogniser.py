"""The learned recogniser: letters and confidence from a candidate's strokes and pixels."""

import string
from typing import NamedTuple

import torch
from torch import Tensor, nn

from scenetext_torch.features.network import Convolution
from scenetext_torch.features.patches import Frames, mask_patches, sample_patches
from scenetext_torch.regions.pictures import Pictures
from scenetext_torch.regions.regions import Regions

_MOST_PATCHES = 2048
PATCH_SIZE = 32
GLYPHS = string.digits + string.ascii_letters + ".,:!?-/&'()£$€%@"
"""Naming these teaches the recogniser what characters look like. The reader does the spelling."""


class Recognition(NamedTuple):
    """Logits for N candidates."""

    letters: Tensor
    """N×2×A: if the text runs the way of the frame, and if it is upside down in it."""
    upside_down: Tensor
    clutter: Tensor


def candidate_patches(grey: Pictures, ink: Pictures, regions: Regions, frames: Frames) -> Tensor:
    """N×3×32×32: a candidate's own ink, all ink, and brightness with its own ink positive."""
    shade, strokes = (sample_patches(p, regions.picture, frames, PATCH_SIZE) for p in (grey, ink))
    own = strokes * mask_patches(ink, regions, frames, PATCH_SIZE)[:, None]
    shade = shade - shade.mean((2, 3), keepdim=True)
    spread = (shade.square().mean((2, 3), keepdim=True) + 1e-4).sqrt()
    polarity = torch.where((shade * own).sum((2, 3), keepdim=True) < 0, -0.5, 0.5)
    return torch.cat([own, strokes, shade * (polarity / spread)], 1)


class PatchRecogniser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Convolution(3, 24, stride=2, kernel=4),
            Convolution(24, 48, stride=2),
            Convolution(48, 48),
            Convolution(48, 96, stride=2),
        )
        # One cell that sees the whole patch.
        self.summary = Convolution(96, 128, stride=4, kernel=4, padding=0)
        self.head = nn.Linear(128, 2 * len(GLYPHS) + 2)

    def forward(self, patches: Tensor) -> Recognition:
        parts = patches.contiguous(memory_format=torch.channels_last).split(_MOST_PATCHES)
        features = torch.cat([self.summary(self.body(part)) for part in parts])
        logits = self.head(features.flatten(1))
        return Recognition(logits[:, 2:].unflatten(1, (2, -1)), logits[:, 0], logits[:, 1])
