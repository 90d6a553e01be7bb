"""Lightning's trainer, with checkpoints that are safe to write and to read."""

import atexit
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger
from pytorch_lightning.plugins.io import TorchCheckpointIO

from scenetext_torch.errors import InputError
from scenetext_torch.models.checkpoint import write

WAITING = "waiting_for_data"
_PRECISIONS = "32", "32-true", "bf16-mixed"
"""Under float16 gradients overflow by design, which could not be told from a fault."""


class _CheckpointFiles(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        write(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return torch.load(path, map_location="cpu", weights_only=True)


class _FiniteGradients(pl.Callback):
    def on_before_optimizer_step(
        self, trainer: pl.Trainer, module: pl.LightningModule, *_: Any
    ) -> None:
        gradients = {name: w.grad for name, w in module.named_parameters() if w.grad is not None}
        if not torch.nn.utils.get_total_norm(gradients.values()).isfinite():
            name = next((k for k, g in gradients.items() if not g.norm().isfinite()), "the model")
            raise InputError(
                f"the gradient of {name} is not finite at step {trainer.global_step}, so training "
                "has stopped; try a lower learning_rate under model.training"
            )


class _Waiting(pl.Callback):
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


class _UnsentForest(pl.Callback):
    """DDP cannot send a forest's 16-bit numbers, and every process already has the same ones."""

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        short = [name for name, own in pl_module.named_buffers() if own.dtype == torch.int16]
        vars(pl_module)["_ddp_params_and_buffers_to_ignore"] = short


def own_share(indices: range, trainer: pl.Trainer) -> range:
    """This process's part of a range. Training needs a length that the processes divide evenly."""
    return indices[trainer.global_rank :: trainer.world_size]


def loggers(folder: Path, name: str) -> list[Logger]:
    """CSV and TensorBoard, in one folder. Each start of a run gets its own version."""
    table = CSVLogger(folder, name)
    return [table, TensorBoardLogger(folder, name, table.version, default_hp_metric=False)]


def finite(loss: torch.Tensor, step: int) -> torch.Tensor:
    """Stops training before a loss that is not finite can reach the weights."""
    if not loss.isfinite():
        raise InputError(
            f"the loss is {loss.item()} at step {step}, so training has stopped; "
            "try a lower learning_rate under model.training"
        )
    return loss


def one_process(config: Mapping[str, Any], trainer: pl.Trainer) -> dict[str, Any]:
    """The config of a trainer, for this process alone and on the device that it has."""
    index = trainer.strategy.root_device.index
    return {
        **config,
        "devices": 1 if index is None else [index],
        "num_nodes": 1,
        "strategy": "auto",
    }


def _leave_group() -> None:
    """Ends gloo's threads: one that frees a tensor while Python shuts down aborts the process."""
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def make_trainer(config: Mapping[str, Any], **fixed: Any) -> pl.Trainer:
    """`config` holds a user's arguments for `pl.Trainer`. Modules share out their own data.

    The precision is float32 unless `fixed` names one: geometry and potentials need all its digits.
    """
    if (precision := str(config.get("precision", 32))) not in _PRECISIONS:
        raise InputError(f"trainer.precision must be one of {_PRECISIONS}, not {precision}")
    arguments = {**config, "precision": 32, **fixed}
    always = _FiniteGradients(), _Waiting(), _UnsentForest()
    arguments["callbacks"] = [*arguments.get("callbacks", ()), *always]
    devices = arguments.get("devices", 1)
    count = len(devices) if isinstance(devices, list) else devices
    several = count != 1 or arguments.get("num_nodes", 1) > 1
    if str(arguments.get("strategy", "auto")).startswith(("auto", "ddp")):
        # A step need not reach every weight: the reader's, or a fixed network's. Spawned or forked
        # processes would end with each phase, and take its results with them.
        arguments["strategy"] = "ddp_find_unused_parameters_true" if several else "auto"
    atexit.register(_leave_group)
    try:
        return pl.Trainer(
            **arguments,
            use_distributed_sampler=False,
            plugins=[_CheckpointFiles()],
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"the trainer's settings cannot be used: {error}") from error
