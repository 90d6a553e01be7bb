"""Lightning callbacks."""

import os
from time import perf_counter
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from PIL import Image
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import TensorBoardLogger
from torch import Tensor

from scenetext_torch.errors import InputError
from scenetext_torch.training.datamodule import ImageDataModule

WAITING = "waiting_for_data"
_PICTURES = 4
_LOGGED_TIMES = 5
_LOGGED_SIDE = 640


class BestCheckpoint(ModelCheckpoint):
    """Lightning forgets the best score of a run whose folder has moved, and overwrites its file."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        best, score = (
            os.path.join(self.dirpath or "", f"{self.filename}.ckpt"),
            state["best_model_score"],
        )
        if score is not None and os.path.exists(best):
            paths = {"best_model_path": best, "kth_best_model_path": best, "dirpath": self.dirpath}
            super().load_state_dict(state | paths | {"best_k_models": {best: score}})


class StopOnSmallGradient(pl.Callback):
    """Stops once no entry of an epoch's mean gradient reaches `tolerance`.

    Under the likelihood, an entry is a feature's observed value less its expected one.
    """

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._gradients: list[Tensor] = []

    def on_after_backward(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        gradients = [weight.grad for weight in pl_module.parameters() if weight.grad is not None]
        self._gradients.append(torch.cat([gradient.flatten() for gradient in gradients]))

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._gradients:
            largest = torch.stack(self._gradients).mean(0).abs().max()
            pl_module.log("largest_gradient", largest)
            trainer.should_stop |= bool(largest < self.tolerance)
        self._gradients.clear()


def sample_pictures(task: Any, images: ImageDataModule) -> dict[str, Image.Image]:
    """A model's results on a few held-back images."""
    samples = images.dataset("validation")
    drawn = {f"held_back_{k}": task.draw(samples[k]) for k in range(min(_PICTURES, len(samples)))}
    return {name: picture for name, picture in drawn.items() if picture is not None}


class LogPictures(pl.Callback):
    """Sends the `sample_pictures` to TensorBoard, about five times in a run."""

    def on_validation_end(self, trainer: Any, task: pl.LightningModule) -> None:
        every = max(1, (trainer.max_epochs or 0) // _LOGGED_TIMES)
        if (trainer.current_epoch + 1) % every or trainer.sanity_checking or trainer.global_rank:
            return
        for board in (log for log in trainer.loggers if isinstance(log, TensorBoardLogger)):
            for name, picture in sample_pictures(task, trainer.datamodule.images).items():
                picture.thumbnail((_LOGGED_SIDE, _LOGGED_SIDE))
                pixels = np.asarray(picture)
                board.experiment.add_image(name, pixels, trainer.global_step, dataformats="HWC")


class FiniteGradients(pl.Callback):
    """Stops training before a gradient that is not finite can reach the weights."""

    def on_before_optimizer_step(
        self, trainer: pl.Trainer, module: pl.LightningModule, *_: Any
    ) -> None:
        gradients = {name: w.grad for name, w in module.named_parameters() if w.grad is not None}
        if not torch.nn.utils.get_total_norm(gradients.values()).isfinite():
            name = next((k for k, g in gradients.items() if not g.norm().isfinite()), "the model")
            raise InputError(
                f"the gradient of {name} is not finite at step {trainer.global_step}, so training "
                "has stopped; try a lower learning rate"
            )


class WaitingForData(pl.Callback):
    """Logs the share of an epoch's time that lies between its steps, which is mostly for data."""

    _last: float | None = None
    _between = _within = 0.0

    def on_train_epoch_start(self, *_: Any) -> None:
        self._last, self._between, self._within = None, 0.0, 0.0

    def on_train_batch_start(self, *_: Any) -> None:
        self._between += self._lap()

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, *_: Any) -> None:
        self._within += self._lap()
        if trainer.max_epochs == -1:  # One endless epoch. Other steps are too short to log each.
            self._log(module)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._log(module)

    def _lap(self) -> float:
        last, self._last = self._last, perf_counter()
        return 0 if last is None else self._last - last

    def _log(self, module: pl.LightningModule) -> None:
        if self._within:
            module.log(WAITING, self._between / (self._between + self._within), batch_size=1)


def finite(loss: torch.Tensor, step: int) -> torch.Tensor:
    """Stops training before a loss that is not finite can reach the weights."""
    if not loss.isfinite():
        raise InputError(
            f"the loss is {loss.item()} at step {step}, so training has stopped; "
            "try a lower learning rate"
        )
    return loss
