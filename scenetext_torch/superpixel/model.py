"""Cho et al.'s extractor: a CRF over the superpixels of a word's crop."""

import torch
from torch import Tensor

from scenetext_torch.inference.model import Output, check_batch, eagerly
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.superpixel.adaboost import BoostedContext
from scenetext_torch.superpixel.extractor import Extractor, ExtractorSettings
from scenetext_torch.superpixel.strip import Strip


class SuperpixelCrf(Extractor):
    name = "superpixel_crf"
    Settings = ExtractorSettings

    def __init__(self, settings: ExtractorSettings | None = None) -> None:
        super().__init__()
        self.settings = settings or ExtractorSettings()
        self.context = BoostedContext()
        self.build_extractor(self.settings)

    def forward(self, batch: Tensor) -> Output:
        """The text map of B×3×H×W crops, differentiable in the pixels and θ."""
        eagerly(check_batch)(batch)
        return Output(torch.stack(eagerly(self.stroke_marginals)(list(batch))))

    def context_map(self, pictures: ImageBatch, strip: Strip) -> ImageBatch:
        return strip.spread(self.context(strip.image), pictures.sizes)

    def named_weights(self) -> dict[str, float]:
        return self.superpixel_potentials.named_weights() | self.choice.named_weights()
