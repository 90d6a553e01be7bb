"""`model.training.reader` of `context_crf`."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat

from scenetext_torch.data.rendering import Style
from scenetext_torch.training.config import PhaseConfig


@dataclass(frozen=True)
class ReaderLossWeights:
    spelling: NonNegativeFloat
    boxes: NonNegativeFloat
    kind: NonNegativeFloat


@dataclass(frozen=True)
class ReaderConfig(PhaseConfig):
    loss_weights: ReaderLossWeights
    style: Style
