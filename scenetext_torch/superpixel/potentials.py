"""The energy of the superpixel CRF (Cho et al., section III-C)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from scenetext_torch.crf import Field
from scenetext_torch.errors import InputError
from scenetext_torch.superpixel.features import (
    PAIRWISE_FEATURES,
    UNARY_FEATURES,
    CropFeatures,
    hypothesis_graphs,
)

LABELS = ("background", "text")
LABEL_PAIRS = ("both background", "mixed", "both text")


class SuperpixelPotentials(nn.Module):
    """θ: a weight for each unary feature and label, and each pairwise one and pair of labels.

    Each term is weighted by its superpixel's area, or its boundary's length, to `size_power`.
    """

    def __init__(
        self, unary: Sequence[str], pairwise: Sequence[str], size_power: float = 0
    ) -> None:
        super().__init__()
        for chosen, known in ((unary, UNARY_FEATURES), (pairwise, PAIRWISE_FEATURES)):
            if not set(chosen) <= set(known):
                raise InputError(f"choose features from {known}, not {chosen}")
        self.unary_features, self.pairwise_features = tuple(unary), tuple(pairwise)
        self.size_power = size_power
        self.unary_theta = nn.Parameter(torch.ones(len(unary), len(LABELS)))
        self.pairwise_theta = nn.Parameter(torch.full((len(pairwise), len(LABEL_PAIRS)), 0.25))

    def node_energy(self, features: CropFeatures) -> Tensor:
        """ψ_i, 3×2×N."""
        values = {
            "colour": features.colour,
            "context": torch.stack([features.context, 1 - features.context]),
            "contrast": torch.stack([features.contrast, 1 - features.contrast], 1),
            "bias": 1,
        }
        terms = zip(self.unary_features, self.unary_theta, strict=True)
        none = torch.zeros_like(features.colour)
        energy = sum((theta[:, None] * values[name] for name, theta in terms), none)
        return energy * features.area**self.size_power

    def edge_energy(self, features: CropFeatures) -> Tensor:
        """ψ_ij, E×2×2: like labels pay for their separation d, and unlike ones for 1 − d."""
        rows = [PAIRWISE_FEATURES.index(name) for name in self.pairwise_features]
        background, mixed, text = self.pairwise_theta.T @ features.separation[rows]
        mixed = self.pairwise_theta[:, 1].sum() - mixed
        energy = torch.stack([background, mixed, mixed, text]) * features.length**self.size_power
        return energy.T.reshape(-1, 2, 2)

    def forward(self, features: CropFeatures) -> Field:
        """3B graphs: all the crops under the first hypothesis, then the second, then the third."""
        nodes, hypotheses = len(features.crop), len(features.centres)
        return Field(
            -self.node_energy(features).transpose(1, 2).flatten(0, 1),
            torch.cat([features.edges + nodes * copy for copy in range(hypotheses)], 1),
            (-self.edge_energy(features)).repeat(hypotheses, 1, 1),
            hypothesis_graphs(features.crop, features.centres).flatten(),
            hypotheses * features.crops,
        )

    def named_weights(self) -> dict[str, float]:
        tables = (
            ("unary", self.unary_features, LABELS, self.unary_theta),
            ("pairwise", self.pairwise_features, LABEL_PAIRS, self.pairwise_theta),
        )
        return {
            f"θ {kind} {name}, {label}": value
            for kind, names, labels, theta in tables
            for name, row in zip(names, theta.tolist(), strict=True)
            for label, value in zip(labels, row, strict=True)
        }
