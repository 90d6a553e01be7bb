"""What an extractor offers its users, whatever its context feature."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.crf import Schedule
from scenetext_torch.images import ImageLike, read_image
from scenetext_torch.inference.model import Model, as_images
from scenetext_torch.ops.batching import batches
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.resampling import resize, to_unit
from scenetext_torch.ops.threads import in_parts
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.superpixel.choice import HypothesisChoice
from scenetext_torch.superpixel.colours import HYPOTHESES
from scenetext_torch.superpixel.edges import colour_edges
from scenetext_torch.superpixel.features import (
    PAIRWISE_FEATURES,
    UNARY_FEATURES,
    CropFeatures,
    measure,
)
from scenetext_torch.superpixel.gabor import gabor_stroke_width
from scenetext_torch.superpixel.potentials import SuperpixelPotentials
from scenetext_torch.superpixel.strip import MOST_STRETCH, Strip
from scenetext_torch.superpixel.watershed import Superpixels

_BATCH_PIXELS = {"cpu": 150_000}
"""Of crops in one pass: about what stays in a processor's cache. Other devices take more."""
_LEAST_PIXELS = 20_000
"""For each lane."""
_HELD_BYTES = 20e6
"""Of the crops that are decoded at one time."""


@dataclass(frozen=True)
class ExtractorSettings:
    most_pixels: int = 250_000
    """Larger crops are shrunk to this many pixels."""
    steepest: float = 0.2
    """Lower values leave more of a stroke's blurred rim as superpixels of its own."""
    strip_height: int = 40
    """Stroke width and context are measured with the crop at this height."""
    unary: tuple[str, ...] = UNARY_FEATURES
    pairwise: tuple[str, ...] = PAIRWISE_FEATURES
    size_power: float = 0.5
    """At 0 a speck counts like a stroke, as in the paper; at 1, each pixel counts alike."""
    sees_border: bool = True
    """False chooses the text's colour by least energy alone, as in the paper."""
    inference: Schedule = field(default_factory=lambda: Schedule(8, 0.3, temperature=0.0))


@dataclass(frozen=True)
class Segmentation:
    """A batch of crops, cut into superpixels and measured."""

    pictures: ImageBatch
    strength: Tensor
    """P: the edge map."""
    maps: Tensor
    """P×2: stroke width and context."""
    superpixels: Superpixels
    features: CropFeatures

    def paint(self, values: Tensor, sizes: Sequence[Sequence[int]]) -> list[Tensor]:
        """N values of superpixels, as one 1×H×W picture of a given size for each crop."""
        flat = ImageBatch(values[self.superpixels.regions.region, None], self.pictures.sizes)
        return [resize(flat[index], *size) for index, size in enumerate(sizes)]


class Extractor(Model):
    """A subclass supplies `context_map`."""

    extraction: ExtractorSettings
    superpixel_potentials: SuperpixelPotentials
    choice: HypothesisChoice

    def build_extractor(self, settings: ExtractorSettings) -> None:
        self.extraction = settings
        self.superpixel_potentials = SuperpixelPotentials(
            settings.unary, settings.pairwise, settings.size_power
        )
        self.choice = HypothesisChoice(sees_border=settings.sees_border)

    def context_map(self, pictures: ImageBatch, strip: Strip) -> ImageBatch:
        """sh at each pixel of the crops. The strip holds their brightness."""
        raise NotImplementedError

    def extract(self, crops: ImageLike | Iterable[ImageLike]) -> list[np.ndarray]:
        """For each crop of a word, H×W booleans that are true on its strokes."""

        def masks_of(batch: Sequence[Tensor]) -> list[np.ndarray]:
            return self.masks(self.segment(batch), [crop.shape[1:] for crop in batch])

        masks: list[np.ndarray] = []
        device, size = self.device, self._working_pixels
        limit = _BATCH_PIXELS.get(device.type, 2e6)
        for held in batches(map(read_image, as_images(crops)), Tensor.numel, _HELD_BYTES):
            with self.predicting():
                masks += chain(*in_parts(masks_of, held, size, _LEAST_PIXELS, limit, device))
        return masks

    def masks(self, segmentation: Segmentation, sizes: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """Each crop's labelling under its chosen hypothesis, at a given size."""
        text = under_choice(*self.label(segmentation.features), segmentation.features.crop)
        pictures = segmentation.paint(text.float(), sizes)
        return [
            mask.numpy() for mask in to_device([picture[0] > 0.5 for picture in pictures], HOST)
        ]

    def segment(self, crops: Sequence[Tensor]) -> Segmentation:
        """Superpixels and their features, from 3×H×W crops."""
        pictures = self.working_pictures(crops)
        strength = colour_edges(pictures)
        superpixels = Superpixels.of(pictures, strength, self.extraction.steepest)
        strip = brightness_strip(pictures, self.extraction.strip_height)
        widths = strip.spread(gabor_stroke_width(strip.image), pictures.sizes)
        maps = torch.cat([widths.pixels, self.context_map(pictures, strip).pixels], 1)
        return Segmentation(
            pictures, strength, maps, superpixels, measure(pictures, superpixels, strength, maps)
        )

    def label(self, features: CropFeatures) -> tuple[Tensor, Tensor]:
        """Under each hypothesis, the likeliest labels (3×N), and its log-odds (3×B)."""
        graphs = self.superpixel_potentials(features)
        with torch.no_grad():
            labels = self.extraction.inference(graphs).log_odds.view(HYPOTHESES, -1) > 0
        return labels, self.choice(features, graphs, labels)

    def stroke_marginals(self, crops: Sequence[Tensor]) -> list[Tensor]:
        """For each 3×H×W crop, 1×H×W probabilities, differentiable in the pixels and θ.

        This is fig. 1 of the paper, with marginals in place of its labels.
        """
        with self.full_precision():
            segmentation = self.segment(crops)  # III-A and B: superpixels and their features
            features = segmentation.features
            graphs = self.superpixel_potentials(features)  # III-C: a CRF for each text colour
            sum_product = replace(self.extraction.inference, temperature=1)
            text = sum_product(graphs).nodes[:, 1].view(HYPOTHESES, -1)
            _, odds = self.label(features)
            text = under_choice(text, odds, features.crop)
            return segmentation.paint(text, [crop.shape[1:] for crop in crops])

    def _working_pixels(self, crop: Tensor) -> float:
        """About what a crop fills in a pass. A low one is enlarged, and each has a margin."""
        height = self.extraction.strip_height
        pixels = min(crop[0].numel(), self.extraction.most_pixels)
        return pixels * np.clip(height / crop.shape[1], 1, MOST_STRETCH) ** 2 + height**2

    def working_pictures(self, crops: Sequence[Tensor]) -> ImageBatch:
        settings, scaled = self.extraction, []
        for crop in crops:
            height, width = crop.shape[1:]
            scale = min(1, (settings.most_pixels / (height * width)) ** 0.5)
            size = max(1, round(height * scale)), max(1, round(width * scale))
            scaled.append(resize(crop, *size))
        pictures = ImageBatch.of(scaled).to(self.device)
        return ImageBatch(to_unit(pictures.pixels), pictures.sizes)


def brightness_strip(pictures: ImageBatch, height: int) -> Strip:
    """The crops' brightness, each with unit deviation and with 0 at the median of its border."""
    grey, crops = pictures.grey(), []
    for crop in (picture[0].detach() for picture in grey):
        border = torch.cat([crop[0], crop[-1], crop[:, 0], crop[:, -1]]).median()
        crops.append(((crop - border) / (crop.std(correction=0) + 0.01))[None])
    return Strip.of(crops, height)


def under_choice(values: Tensor, odds: Tensor, crop: Tensor) -> Tensor:
    """Of 3×N values, those under each crop's likeliest hypothesis."""
    return values.gather(0, odds.argmax(0)[crop][None])[0]
