"""An endless supply of training crops: fresh rendered ones, and real ones moved about."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from scenetext_torch.data.lines import by_words
from scenetext_torch.data.rendering import RenderedScenes
from scenetext_torch.data.rendering.camera import photograph, relight
from scenetext_torch.data.rendering.chance import Chance
from scenetext_torch.data.truth import Sample, Samples, Truth
from scenetext_torch.geometry import on_pixel_centres, shift, turn
from scenetext_torch.images import to_host_bytes, warp_smoothly

RENDERED = ""
"""The name of a rendered crop. A real one has that of its image."""


@dataclass(frozen=True)
class MixedCrops(RenderedScenes):
    """Crops of the renderer's size."""

    real: Sequence[tuple[float, Samples]]
    """Each real set's share of the crops, and its samples. The rest are rendered."""

    def _draw(self, chance: Chance, name: str) -> Sample:
        draw = chance.random()
        for share, samples in self.real:
            if (draw := draw - share) < 0:
                return self._crop(chance, by_words(samples[chance.randrange(len(samples))]))
        return self.renderer.render(chance, RENDERED)

    def _crop(self, chance: Chance, sample: Sample) -> Sample:
        style, image = self.renderer.style, to_host_bytes(sample.image)
        height, width = image.shape[:2]
        # At about the size at which a whole photograph is looked at.
        scale = min(1.5, 640 / max(height, width)) * chance.scale(0.4, 1.8)
        centre = np.array([chance.uniform(0.1, 0.9) * width, chance.uniform(0.1, 0.9) * height])
        words = [word for word in sample.truth.words if not word.ignored]
        text_height = style.largest
        if words and chance.happens(0.7):
            quad = chance.choice(words).quad
            text_height = max(1.0, float(np.linalg.norm(quad[3] - quad[0])))
            if chance.happens(0.5):
                scale = chance.scale(9, 70) / text_height
            scale = min(scale, 3.0, 0.8 * style.largest / text_height)
            centre = quad.mean(0) + chance.noise(2) * style.width / 5 / scale
        angle = chance.uniform(-1.7, 1.7) if chance.happens(style.turned) else chance.gauss(0, 0.03)
        widening = (
            chance.scale(0.6, 0.8) if chance.happens(style.squeezed) else chance.scale(0.8, 1.25)
        )
        stretch = np.diag([widening, 1, 1])
        matrix = shift(style.width / 2, style.height / 2) @ turn(angle, scale) @ stretch
        matrix = matrix @ shift(*-centre)

        size = style.width, style.height
        crop = warp_smoothly(image, matrix, size, chance.colour().tolist())
        if chance.happens(0.4):
            crop = np.ascontiguousarray(crop[..., chance.sample(range(3), 3)])
        if chance.happens(0.2):
            crop = 255 - crop
        if chance.happens(0.6):
            crop = photograph(chance, relight(chance, crop), min(1.5, scale * text_height / 20))
        mask = sample.truth.mask
        if mask is not None:
            mask = cv2.warpAffine(mask, on_pixel_centres(matrix)[:2], size, flags=cv2.INTER_NEAREST)
        truth = Truth(tuple(word.warped(matrix) for word in sample.truth.words), mask)
        return Sample(sample.name, torch.from_numpy(crop).permute(2, 0, 1), truth)
