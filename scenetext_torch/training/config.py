"""The parts of `model.training` that several models have. Their values are in `configs/model`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from scenetext_torch.crf import Field, Schedule, likelihood_loss, marginal_loss
from scenetext_torch.data.rendering import Renderer, Style


@dataclass(frozen=True)
class TrainingConfig:
    propagation: Schedule
    epochs: NonNegativeInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    gradient_clip: NonNegativeFloat | None
    keep: Literal["best", "last"]


@dataclass(frozen=True)
class DetectorConfig(TrainingConfig):
    loss: Literal["marginal", "likelihood"]
    text_weight: PositiveFloat

    def crf_loss(self, field: Field, labels: Tensor) -> Tensor:
        """The character CRF's loss, per graph."""
        if self.loss == "likelihood":
            return likelihood_loss(field, labels, self.propagation)
        return marginal_loss(field, labels, self.propagation, self.text_weight)

    def unused(self) -> dict[str, str]:
        return {"text_weight": "the loss is the likelihood"} if self.loss == "likelihood" else {}


@dataclass(frozen=True)
class PhaseConfig:
    """A phase in which one network learns alone."""

    steps: NonNegativeInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    averaged_steps: PositiveInt
    echoes: PositiveInt
    echo_lag: PositiveInt
    compile: bool


@dataclass(frozen=True)
class SceneConfig:
    """What rendered scenes are made of."""

    fonts: str | None
    backgrounds: str | None
    words: str | None
    style: Style

    @property
    def paths(self) -> list[Path | None]:
        return [
            Path(p).expanduser() if p else None for p in (self.fonts, self.backgrounds, self.words)
        ]

    def renderer(self, alphabet: str | None = None) -> Renderer:
        fonts, backgrounds, words = self.paths
        return Renderer(self.style, fonts, backgrounds, words, alphabet)


def weighted(losses: Mapping[str, Tensor], weights: Any) -> dict[str, Tensor]:
    """Each loss times the field of its name."""
    return {name: getattr(weights, name) * loss for name, loss in losses.items()}
