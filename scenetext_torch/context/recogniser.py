"""The learned recogniser: letters and confidence from a candidate's strokes and pixels."""

import string
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from scenetext_torch.ops.batching import padded_size
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.layers import ConvBnRelu
from scenetext_torch.ops.patches import PatchFrames, mask_patches, sample_patches
from scenetext_torch.ops.regions import Regions
from scenetext_torch.ops.threads import side_by_side

_CACHED_PATCHES, _MOST_PATCHES = 64, 8192
"""In one pass: about what stays in a processor's cache, and what bounds the memory elsewhere."""
_SAMPLED_PATCHES = 16 * _CACHED_PATCHES
"""Cut out at one time, in prediction on a processor."""
PATCH_SIZE = 32
GLYPHS = string.digits + string.ascii_letters + ".,:!?-/&'()£$€%@"
"""Naming these teaches the recogniser what characters look like. The reader does the spelling."""


class Recognition(NamedTuple):
    """Logits for N candidates."""

    letters: Tensor
    """N×2×A: if the text runs the way of the frame, and if it is upside down in it."""
    upside_down: Tensor
    clutter: Tensor


def _patches(
    grey: ImageBatch, stroke_mask: ImageBatch, picture: Tensor, frames: PatchFrames, masks: Tensor
) -> Tensor:
    """N×3×32×32: a candidate's own strokes, all strokes, and brightness with its own positive."""
    shade, strokes = (sample_patches(p, picture, frames, PATCH_SIZE) for p in (grey, stroke_mask))
    own = strokes * masks[:, None]
    shade = shade - shade.mean((2, 3), keepdim=True)
    spread = (shade.square().mean((2, 3), keepdim=True) + 1e-4).sqrt()
    polarity = torch.where((shade * own).sum((2, 3), keepdim=True) < 0, -0.5, 0.5).to(shade)
    return torch.cat([own, strokes, shade * (polarity / spread)], 1)


class PatchRecogniser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            ConvBnRelu(3, 24, stride=2, kernel=4),
            ConvBnRelu(24, 48, stride=2),
            ConvBnRelu(48, 48),
            ConvBnRelu(48, 96, stride=2),
        )
        # One cell that sees the whole patch.
        self.summary = ConvBnRelu(96, 128, stride=4, kernel=4, padding=0)
        self.head = nn.Linear(128, 2 * len(GLYPHS) + 2)

    def forward(
        self, grey: ImageBatch, stroke_mask: ImageBatch, regions: Regions, frames: PatchFrames
    ) -> Recognition:
        masks = mask_patches(stroke_mask, regions, frames, PATCH_SIZE)
        cached = masks.is_cpu and not self.training

        def features(rows: slice) -> Tensor:
            own = PatchFrames(frames.centre[rows], frames.axis[rows])
            patches = _patches(grey, stroke_mask, regions.picture[rows], own, masks[rows])
            parts = patches.split(_CACHED_PATCHES if cached else _MOST_PATCHES)
            return torch.cat([self._features(part) for part in parts])

        # The gradient of each sampling fills whole pictures, so with one there is a single part.
        count = max(1, len(regions))
        step = _SAMPLED_PATCHES if cached and not torch.is_grad_enabled() else count
        parts = [slice(start, start + step) for start in range(0, count, step)]
        logits = self.head(torch.cat(side_by_side(features, parts, masks.device)))
        return Recognition(logits[:, 2:].unflatten(1, (2, -1)), logits[:, 0], logits[:, 1])

    def _features(self, patches: Tensor) -> Tensor:
        count = len(patches)
        if count and not self.training:
            patches = functional.pad(patches, (0,) * 7 + (padded_size(count, 8) - count,))
        features = self.summary(self.body(patches.contiguous(memory_format=torch.channels_last)))
        return features.flatten(1)[:count]
