"""The top-level keys of `configs/train.yaml` and `configs/evaluate.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt
from torch import nn

from scenetext_torch.errors import InputError
from scenetext_torch.settings import parse
from scenetext_torch.training.datamodule import ImageDataModule, SplitName
from scenetext_torch.training.instantiation import instantiate, instantiate_each

_Group = dict[str, Any]


@dataclass(frozen=True)
class ProgramConfig:
    data: _Group
    trainer: _Group
    callbacks: _Group
    potentials: _Group
    data_root: str | int
    run_dir: str | int

    @property
    def folder(self) -> Path:
        return Path(str(self.run_dir)).expanduser()

    def images(self) -> ImageDataModule:
        images = instantiate(self.data, "data")
        if not isinstance(images, ImageDataModule):
            raise InputError("data._target_ must name a subclass of ImageDataModule")
        return images

    def added_potentials(self) -> dict[str, nn.Module]:
        return instantiate_each(self.potentials, "potentials", nn.Module)


@dataclass(frozen=True)
class TrainConfig(ProgramConfig):
    model: _Group
    optimizer: _Group
    scheduler: _Group
    logger: _Group
    seed: NonNegativeInt
    init: str | None
    resume: str | None


@dataclass(frozen=True)
class EvaluateConfig(ProgramConfig):
    checkpoint: str
    split: SplitName
    read: bool
    processes_per_device: PositiveInt


def parse_config[Kind: "ProgramConfig"](
    kind: type[Kind], values: Mapping[str, Any], variables: set[str]
) -> Kind:
    """Any other key must be one of the `variables` that an experiment defines for itself."""
    unread = variables - {own.name for own in fields(kind)}
    return parse(kind, {key: value for key, value in values.items() if key not in unread}, "")
