"""`model.training` of `swt_crf`. `configs/model/swt_crf.yaml` has the values, and explains them."""

from dataclasses import dataclass

from pydantic import PositiveFloat, PositiveInt

from scenetext_torch.training.config import DetectorConfig


@dataclass(frozen=True)
class RecogniserConfig:
    glyphs: str | None
    trees: PositiveInt
    dimensions: PositiveInt


@dataclass(frozen=True)
class ThresholdConfig:
    recall_weight: PositiveFloat
    link_odds: PositiveFloat
    break_odds: PositiveFloat


@dataclass(frozen=True)
class SwtConfig(DetectorConfig):
    recover_every: PositiveInt
    thresholds: ThresholdConfig
    recogniser: RecogniserConfig
