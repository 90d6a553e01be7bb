"""`model.training.reader` of `context_crf`."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, NonNegativeInt

from scenetext_torch.training.config import PhaseConfig


@dataclass(frozen=True)
class ReaderLossWeights:
    spelling: NonNegativeFloat
    boxes: NonNegativeFloat
    kind: NonNegativeFloat


@dataclass(frozen=True)
class RenderedShares:
    sign: NonNegativeFloat
    prose: NonNegativeFloat
    receipt: NonNegativeFloat
    code: NonNegativeFloat
    rare: NonNegativeFloat
    display: NonNegativeFloat
    foreign: NonNegativeFloat
    clutter: NonNegativeFloat


@dataclass(frozen=True)
class ReaderConfig(PhaseConfig):
    from_scratch: bool
    loss_weights: ReaderLossWeights
    turned_share: NonNegativeFloat
    rendered: RenderedShares
    language_samples: NonNegativeInt
    languages: dict[str, NonNegativeFloat]
