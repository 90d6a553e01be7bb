"""Which of a crop's three colours is the text's. Training and prediction share this rule."""

import torch
from torch import Tensor, nn

from scenetext_torch.crf import Field
from scenetext_torch.ops.groups import group_mean
from scenetext_torch.superpixel.features import CropFeatures

CUES = (
    "energy",
    "text on the border",
    "colour on the border",
    "distance of the border",
    "text in the crop",
    "agreement with context",
)
_ENERGY_WEIGHT = -20.0


class HypothesisChoice(nn.Module):
    """A learned sum of cues or, if it does not see the border, the paper's least energy."""

    def __init__(self, *, sees_border: bool) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(len(CUES))) if sees_border else None

    def forward(self, features: CropFeatures, graphs: Field, labels: Tensor) -> Tensor:
        """3×B log-odds, from each hypothesis's graphs and its 3×N likeliest labels."""
        crop, crops, text = features.crop, features.crops, labels.to(features.area)
        energy = -graphs.score(labels.flatten()).view(-1, crops) / crop.bincount()
        if self.weights is None:
            return _ENERGY_WEIGHT * energy

        def mean(values: Tensor, weights: Tensor) -> Tensor:
            return group_mean(values.T, crop, crops, weights)[0].T

        context, area = features.context.expand_as(text), features.area
        on_border = text, features.colour[:, 0], features.distance
        cues = [
            energy,
            *(mean(values, features.rim) for values in on_border),
            mean(text, area),
            2 * mean(text * context, area) / (mean(text + context, area) + 1e-6),
        ]
        return torch.stack(cues, 2).detach() @ self.weights

    def named_weights(self) -> dict[str, float]:
        values = [] if self.weights is None else self.weights.tolist()
        return {f"choice, {cue}": value for cue, value in zip(CUES, values, strict=False)}
