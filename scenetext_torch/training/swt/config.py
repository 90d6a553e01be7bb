"""`model.training` of `swt_crf`. `configs/model/swt_crf.yaml` has the values, and explains them."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from scenetext_torch.training.config import DetectorConfig, SceneConfig


@dataclass(frozen=True)
class RecogniserConfig:
    glyphs: str | None
    trees: PositiveInt
    dimensions: PositiveInt


@dataclass(frozen=True)
class UnaryConfig:
    rate_factor: PositiveFloat
    weight_decay: NonNegativeFloat
    dropout: Annotated[float, Field(ge=0, lt=1)]
    own_loss_weight: NonNegativeFloat


@dataclass(frozen=True)
class DecisionConfig:
    characterness: Annotated[tuple[float, ...], Field(min_length=1)]
    break_units: NonNegativeInt
    l2: NonNegativeFloat


@dataclass(frozen=True)
class SupplementConfig:
    sets: tuple[str, ...]
    root: str
    rendered_scenes: NonNegativeInt
    scenes: SceneConfig


@dataclass(frozen=True)
class SwtConfig(DetectorConfig):
    recover_every: PositiveInt
    unary: UnaryConfig
    decisions: DecisionConfig
    supplements: SupplementConfig
    recogniser: RecogniserConfig
