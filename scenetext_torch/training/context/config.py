"""`model.training` of `context_crf`. Its file in `configs/model` has the values, with notes."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from scenetext_torch.training.config import DetectorConfig, PhaseConfig, SceneConfig
from scenetext_torch.training.reader.config import ReaderConfig


@dataclass(frozen=True)
class LossWeights:
    strokes: NonNegativeFloat
    kernel: NonNegativeFloat
    centres: NonNegativeFloat
    small: NonNegativeFloat
    pose: NonNegativeFloat
    agreement: NonNegativeFloat
    letters: NonNegativeFloat
    clutter: NonNegativeFloat
    upside_down: NonNegativeFloat
    word_links: NonNegativeFloat
    line_links: NonNegativeFloat
    words: NonNegativeFloat


@dataclass(frozen=True)
class FineTuningConfig:
    anchor_weight: NonNegativeFloat
    slowing: PositiveFloat


@dataclass(frozen=True)
class WordFitConfig:
    images: NonNegativeInt
    rendered_share: Annotated[float, Field(ge=0, le=1)]
    steps: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    noise: NonNegativeFloat
    from_scratch: bool


@dataclass(frozen=True)
class StrokeFitConfig:
    steps: NonNegativeInt
    rendered_scenes: NonNegativeInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat


@dataclass(frozen=True)
class ContextConfig(DetectorConfig):
    auxiliary_weight: NonNegativeFloat
    loss_weights: LossWeights
    turned_share: NonNegativeFloat
    fixed_network_epochs: NonNegativeInt
    steps_per_epoch: PositiveInt
    network_learning_rate: PositiveFloat
    crf_rate_factor: PositiveFloat
    pretrained_encoder: bool
    network: PhaseConfig
    reader: ReaderConfig
    words: WordFitConfig
    strokes: StrokeFitConfig
    fine_tuning: FineTuningConfig
    scenes: SceneConfig
