"""What the Lightning modules of all models share."""

import os
from collections.abc import Iterator
from typing import Any, ClassVar, Self, cast

import pytorch_lightning as pl
import torch
from PIL import Image
from torch import Tensor

from scenetext_torch.data.truth import Sample
from scenetext_torch.errors import InputError
from scenetext_torch.inference.checkpoint import (
    AddedPotentials,
    build,
    check_potentials,
    header,
    locate,
    read,
)
from scenetext_torch.inference.migrations import HEADER
from scenetext_torch.settings import parse
from scenetext_torch.training.callbacks import finite
from scenetext_torch.training.datamodule import ImageDataModule
from scenetext_torch.training.optimization import Optimization
from scenetext_torch.training.pretraining import Phase
from scenetext_torch.training.stored_config import stored_config
from scenetext_torch.training.task_data import TaskDataModule

VALIDATION_F = "validation_f"


class Task(pl.LightningModule):
    """Trains `self.model`. The arguments are the keys of a file in `configs/model`."""

    model_name: ClassVar[str]
    Config: ClassVar[type]
    config: Any
    model: Any

    def __init__(
        self,
        settings: dict[str, Any],
        training: dict[str, Any],
        name: str | None = None,
        optimization: Optimization | None = None,
        potentials: AddedPotentials = None,
    ) -> None:
        super().__init__()
        if name not in (None, self.model_name):
            raise InputError(f"model.name cannot be {name!r}; choose a model with model={name}")
        self.config = parse(self.Config, training, "model.training")
        self.model = build(self.model_name, settings, potentials)
        self.optimization = optimization or Optimization.adam(self.config.learning_rate)
        # A run of train.py puts its whole config here.
        self.save_hyperparameters({"config": {"model": {"training": training}}}, logger=False)

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | os.PathLike[str],
        map_location: str | torch.device | None = None,
        *,
        potentials: AddedPotentials = None,
        strict: bool | None = None,
        weights_only: bool | None = None,
    ) -> Self:
        """As Lightning's, for a checkpoint of any release. Nothing in the file is ever run."""
        contents = read(locate(checkpoint_path))
        check_model(checkpoint_path, contents, cls.model_name)
        config = stored_config(checkpoint_path, contents)
        task = cls(contents[HEADER]["settings"], config["model"]["training"], potentials=potentials)
        task.hparams["config"] = config
        task.on_load_checkpoint(contents)
        task.load_state_dict(contents["state_dict"], strict is not False)
        return task.to(map_location or "cpu")

    @property
    def data(self) -> Any:
        """The trainer's data module, which `datamodule` made."""
        return cast(Any, self.trainer).datamodule

    def datamodule(self, images: ImageDataModule) -> TaskDataModule:
        """The batches to train and validate on."""
        raise NotImplementedError

    def protocol(self, images: ImageDataModule) -> str:
        """The one under which `validation_f` is measured."""
        return images.protocols[0]

    def unused_settings(self, *, initialised: bool, epochs: int | None) -> dict[str, str]:
        """The keys of `model.training` that have no effect on this run, each with the reason."""
        raise NotImplementedError

    def initialise(self, data: Any) -> None:
        """Fits the parts that are not learned by gradient, or takes the shipped model's."""
        raise NotImplementedError

    def start_from(self, other: Any, images: ImageDataModule) -> None:
        """Takes another model's weights. Added potentials that it lacks keep their own."""
        state = self.model.state_dict()
        own = {key: value for key, value in state.items() if key.startswith("potentials.added.")}
        self.model.load_state_dict(own | other.state_dict())

    def phases(self, images: ImageDataModule) -> Iterator[Phase]:
        """Those in which a part of the model learns alone, before `fit`."""
        return iter(())

    def finish(self, images: ImageDataModule) -> bool:
        """Fits what depends on the weights that a run keeps. False if that changes nothing."""
        return False

    def draw(self, sample: Sample) -> Image.Image | None:
        """A picture of the model's result: by default, a detector's overlay."""
        return self.model.predict([sample.image])[0].draw()

    def log_loss(self, loss: Tensor, graph_losses: Tensor) -> Tensor:
        """Logs a step's loss and returns it, if it is finite."""
        size = len(graph_losses)
        self.log(
            "loss",
            finite(loss, self.global_step),
            True,
            on_epoch=True,
            on_step=False,
            batch_size=size,
        )
        # A negative loss marks a graph on which propagation found the wrong fixed point.
        negative = (graph_losses < -1e-2).sum().float()
        self.log(
            "negative_losses",
            negative,
            on_epoch=True,
            on_step=False,
            reduce_fx="sum",
            batch_size=size,
        )
        return loss

    def log_validation(self, f: float) -> None:
        self.log(VALIDATION_F, f, prog_bar=True)
        # Without the papers' symbols: loggers write names in the locale's encoding, or refuse them.
        for name, value in self.model.named_weights().items():
            words = [word for word in name.replace(",", "").split() if word.isascii()]
            self.log(f"weights/{'_'.join(words) or ascii(name)}", value)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters())}]

    def configure_optimizers(self) -> Any:
        steps = self.trainer.estimated_stepping_batches
        return self.optimization.configure(self.parameter_groups(), steps, VALIDATION_F)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[HEADER] = header(self.model)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        given = dict.fromkeys(header(self.model)["potentials"])
        check_potentials("the checkpoint", checkpoint, given)


def check_model(path: object, contents: dict[str, Any], name: str) -> None:
    if (held := contents[HEADER]["model"]) != name:
        raise InputError(f"{path} holds {held}; train it with model={held}")
