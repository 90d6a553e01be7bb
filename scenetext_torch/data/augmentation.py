"""Training crops, rendered or cut from photographs, and random changes to labelled images."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torchvision.transforms.v2 import functional as transforms

from scenetext_torch.data.lines import by_words
from scenetext_torch.data.rendering import RenderedScenes
from scenetext_torch.data.rendering.camera import photograph, relight
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import Sample, Samples, Truth
from scenetext_torch.ops.geometry import on_pixel_centres, quads_of, shift, turn, warp
from scenetext_torch.ops.resampling import to_host_bytes, warp_smoothly

RENDERED = ""
"""The name of a rendered crop. A real one has that of its image."""


@dataclass(frozen=True)
class MixedCrops(RenderedScenes):
    """Crops of the renderer's size."""

    real: Sequence[tuple[float, Samples]]
    """Each real set's share of the crops, and its samples. The rest are rendered."""

    def _draw(self, rng: Rng, name: str) -> Sample:
        draw = rng.random()
        for share, samples in self.real:
            if (draw := draw - share) < 0:
                return self._crop(rng, by_words(samples[rng.randrange(len(samples))]))
        return self.renderer.render(rng, RENDERED)

    def _crop(self, rng: Rng, sample: Sample) -> Sample:
        style, image = self.renderer.style, to_host_bytes(sample.image)
        height, width = image.shape[:2]
        # At about the size at which a whole photograph is looked at.
        scale = min(1.5, 640 / max(height, width)) * rng.log_uniform(0.4, 1.8)
        centre = np.array([rng.uniform(0.1, 0.9) * width, rng.uniform(0.1, 0.9) * height])
        words = [word for word in sample.truth.words if not word.ignored]
        text_height = style.largest
        if words and rng.bernoulli(0.7):
            quad = rng.choice(words).quad
            text_height = max(1.0, float(np.linalg.norm(quad[3] - quad[0])))
            if rng.bernoulli(0.5):
                scale = rng.log_uniform(9, 70) / text_height
            scale = min(scale, 3.0, 0.8 * style.largest / text_height)
            centre = quad.mean(0) + rng.noise(2) * style.width / 5 / scale
        angle = rng.uniform(-1.7, 1.7) if rng.bernoulli(style.turned) else rng.gauss(0, 0.03)
        widening = (
            rng.log_uniform(0.6, 0.8)
            if rng.bernoulli(style.squeezed)
            else rng.log_uniform(0.8, 1.25)
        )
        stretch = np.diag([widening, 1, 1])
        matrix = shift(style.width / 2, style.height / 2) @ turn(angle, scale) @ stretch
        matrix = matrix @ shift(*-centre)

        size = style.width, style.height
        crop = warp_smoothly(image, matrix, size, rng.colour().tolist())
        crop = recoloured(rng, crop, shuffled=0.4, inverted=0.2)
        if rng.bernoulli(0.6):
            crop = photograph(rng, relight(rng, crop), min(1.5, scale * text_height / 20))
        mask = sample.truth.mask
        if mask is not None:
            mask = cv2.warpAffine(mask, on_pixel_centres(matrix)[:2], size, flags=cv2.INTER_NEAREST)
        truth = Truth(tuple(word.warped(matrix) for word in sample.truth.words), mask)
        return Sample(sample.name, torch.from_numpy(crop).permute(2, 0, 1), truth)


def turned(sample: Sample, angle: float) -> Sample:
    """The whole image turned clockwise by radians, on a black canvas that holds it. No mask."""
    corners = warp(quads_of([0, 0, *sample.image.shape[:0:-1]]), turn(angle))
    matrix = shift(*-corners.min(0)) @ turn(angle)
    size = np.rint(np.ptp(corners, axis=0)).astype(int).tolist()
    image = cv2.warpAffine(to_host_bytes(sample.image), on_pixel_centres(matrix)[:2], size)
    words = tuple(word.warped(matrix) for word in sample.truth.words)
    return Sample(sample.name, torch.from_numpy(image).permute(2, 0, 1), Truth(words))


def recoloured(rng: Rng, image: np.ndarray, shuffled: float, inverted: float) -> np.ndarray:
    """H×W×3 bytes, by these chances with their channels shuffled, and as a negative."""
    pixels = torch.from_numpy(image).permute(2, 0, 1)
    if rng.bernoulli(shuffled):
        pixels = transforms.permute_channels(pixels, rng.sample(range(3), 3))
    if rng.bernoulli(inverted):
        pixels = transforms.invert(pixels)
    return to_host_bytes(pixels)
