"""The potentials of the character CRF (Pan et al., eqs. 1 and 3 to 8)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from scenetext_torch.crf import Field
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import Pairs
from scenetext_torch.errors import InputError

FREE_HEIGHT_RATIO = 0.6
"""r₀: letters of one font differ this much in height at no cost."""

SYMBOLS = {
    "unary_weight": "η_u",
    "pairwise_weight": "η_p",
    "similarity_sharpness": "λ_S",
    "repulsion_sharpness": "λ_R",
    "size_tolerance": "σ_S",
    "stroke_tolerance": "σ_W",
    "confidence_sharpness": "λ_U",
    "confidence_midpoint": "d₀",
}


def recognition_confidence(distance: Tensor, sharpness: Tensor, midpoint: Tensor) -> Tensor:
    """Confidence from the distance to the nearest example (Pan et al., eq. 1)."""
    return torch.sigmoid(sharpness * (midpoint - distance))


def unary_potential(confidence: Tensor) -> Tensor:
    """ω, N×2 (Pan et al., eq. 4)."""
    return torch.stack([1 - confidence, confidence], 1)


def similarity(
    candidates: Candidates, pairs: Pairs, sharpness: Tensor, tolerances: Tensor
) -> Tensor:
    """Similarity V_S of two candidates (Pan et al., eq. 5), with σ_C, σ_S and σ_W in a vector."""
    first, second = pairs.first, pairs.second
    heights = torch.stack([candidates.size[first, 1], candidates.size[second, 1]])
    squares = [
        (candidates.colour[first] - candidates.colour[second]).square().sum(1),
        (FREE_HEIGHT_RATIO - heights.amin(0) / heights.amax(0)).clamp(min=0).square(),
        (candidates.log_stroke_width[first] - candidates.log_stroke_width[second]).square(),
    ]
    return torch.exp(-sharpness * (torch.stack(squares) / (2 * tolerances[:, None] ** 2)).sum(0))


def repulsion(candidates: Candidates, pairs: Pairs, sharpness: Tensor) -> Tensor:
    """Repulsion V_R of two candidates (Pan et al., eq. 6)."""
    radius = candidates.size.norm(dim=1) / 2
    apart = pairs.offset.norm(dim=1) / radius[pairs.first].maximum(radius[pairs.second])
    # A power of zero has no gradient, and splits and recovery do give two boxes one centre.
    return 1 - torch.where(apart > 0, apart.clamp(1e-6, 1) ** sharpness, 0)


def pairwise_potential(similar: Tensor, repelled: Tensor, overlapping: Tensor) -> Tensor:
    """φ, E×2×2: eq. 8 of Pan et al. where the boxes overlap, and eq. 7 elsewhere."""
    neither = torch.where(overlapping, repelled, 0)
    one = torch.where(overlapping, repelled, -similar)
    return (1 + torch.stack([neither, one, one, -one], 1)).view(-1, 2, 2) / 2


@dataclass(frozen=True)
class Potentials:
    field: Field
    confidence: Tensor
    """N: c of eq. 1."""
    compatibility: Tensor
    """E: φ(1, 1), which is over one half where two candidates support each other."""


class CharacterPotentials(nn.Module):
    """Eq. 3 of Pan et al. Its eight weights are positive, so their logarithms are the parameters.

    λ_S and the three σ's share one scale, so σ_C (`colour_tolerance`) is a fixed setting.
    """

    def __init__(self, colour_tolerance: float, start: dict[str, float]) -> None:
        super().__init__()
        self.colour_tolerance = colour_tolerance
        self.log_weights = nn.ParameterDict(
            {name: torch.tensor(math.log(start.get(name, 1))) for name in SYMBOLS}
        )
        # Users' own. Each maps candidates and pairs to unary and pairwise log-potentials.
        self.added = nn.ModuleDict()

    def weight(self, name: str) -> Tensor:
        return self.log_weights[name].exp()

    def named_weights(self) -> dict[str, float]:
        own = {f"{symbol} {name}": self.weight(name).item() for name, symbol in SYMBOLS.items()}
        return own | {name: w.item() for name, w in self.added.named_parameters() if w.numel() == 1}

    def forward(
        self, candidates: Candidates, pairs: Pairs, images: int, *, with_pairwise: bool = True
    ) -> Potentials:
        weight = self.weight
        size, stroke = weight("size_tolerance"), weight("stroke_tolerance")
        tolerances = torch.stack([torch.full_like(size, self.colour_tolerance), size, stroke])
        confidence = recognition_confidence(
            candidates.distance, weight("confidence_sharpness"), weight("confidence_midpoint")
        )
        pairwise = pairwise_potential(
            similarity(candidates, pairs, weight("similarity_sharpness"), tolerances),
            repulsion(candidates, pairs, weight("repulsion_sharpness")),
            pairs.shared > 0,
        )
        nodes = weight("unary_weight") * unary_potential(confidence)
        edges = with_pairwise * weight("pairwise_weight") * pairwise
        for name, potential in self.added.items():
            more = potential(candidates, pairs)
            for term, like in zip(more, (nodes, edges), strict=True):
                if term is not None and term.shape != like.shape:
                    raise InputError(
                        f"the potential {name} must give N×2 and E×2×2 scores, or None for one; "
                        f"it gave {tuple(term.shape)} for {tuple(like.shape)}"
                    )
            nodes = nodes if more[0] is None else nodes + more[0]
            edges = edges if more[1] is None else edges + more[1]
        field = Field(nodes, pairs.edges, edges, candidates.image, images)
        return Potentials(field, confidence, pairwise[:, 1, 1])
