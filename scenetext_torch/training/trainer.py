"""Builds Lightning's trainers from a config, with checkpoints that are safe to write and read."""

import atexit
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping
from pytorch_lightning.loggers import CSVLogger, Logger
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.strategies import DDPStrategy

from scenetext_torch.errors import InputError
from scenetext_torch.inference.checkpoint import read_tensors, write
from scenetext_torch.inference.migrations import HEADER, migrate
from scenetext_torch.ops.layers import native_bfloat16
from scenetext_torch.ops.transfers import HOST
from scenetext_torch.training.callbacks import FiniteGradients, LogPictures, WaitingForData
from scenetext_torch.training.instantiation import call, factory, instantiate_each

_PRECISIONS = "32", "32-true", "bf16-mixed"
"""Under float16 gradients overflow by design, which could not be told from a fault."""
_REQUIRED = {"use_distributed_sampler": False, "reload_dataloaders_every_n_epochs": 1}
"""The data modules share out their own data, anew in each epoch."""
_MAIN_LOOP = (
    "min_epochs min_steps limit_train_batches limit_val_batches overfit_batches "
    "val_check_interval check_val_every_n_epoch"
).split()
"""Arguments that count the main loop's epochs and batches, and so leave the phases alone."""


@dataclass(frozen=True)
class Trainers:
    """The trainers of one run, from the `trainer`, `logger` and `callbacks` of its config."""

    trainer: Mapping[str, Any]
    logger: Mapping[str, Any] = field(default_factory=dict)
    callbacks: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = Path()

    @property
    def accelerator(self) -> Any:
        """Lightning's `auto` would take Apple's MPS too, on which nothing here has been run."""
        return self.trainer.get("accelerator") or ("gpu" if torch.cuda.is_available() else "cpu")

    @property
    def on_cuda(self) -> bool:
        return self.accelerator != "cpu" and torch.cuda.is_available()

    def for_fitting(self) -> pl.Trainer:
        if self.on_cuda and self.trainer.get("deterministic") is True:
            raise InputError(
                "training cannot be deterministic on CUDA, where torch has no such gradients for "
                "grid_sample, antialiased resizing or CTC; pass trainer.accelerator=cpu, or "
                "+trainer.deterministic=warn for all other operations"
            )
        return self._build(self._callbacks(), self._loggers("logs"))

    def for_phase(self, name: str, saver: Checkpoint, **loop: Any) -> pl.Trainer:
        """One network learns alone. Callbacks that need `validation_f` are left out."""
        needs_f = Checkpoint | EarlyStopping | LogPictures
        callbacks = [own for own in self._callbacks() if not isinstance(own, needs_f)]
        arguments = {key: own for key, own in self.trainer.items() if key not in _MAIN_LOOP}
        native = torch.cuda.is_bf16_supported(False) if self.on_cuda else native_bfloat16(HOST)
        precision = self.trainer.get("precision", "bf16-mixed" if native else 32)
        fixed = {"precision": precision, "max_epochs": -1, **loop}
        return replace(self, trainer=arguments)._build(
            [*callbacks, saver], self._loggers(f"{name}_logs"), **fixed
        )

    def for_scoring(self, processes_per_device: int = 1) -> pl.Trainer:
        trainer = self._build(self._callbacks(), [], enable_checkpointing=False)
        if processes_per_device == 1:
            return trainer
        devices = getattr(trainer.strategy, "parallel_devices", [trainer.strategy.root_device])
        # NCCL refuses two processes on one GPU.
        shared = DDPStrategy(
            parallel_devices=devices * processes_per_device, process_group_backend="gloo"
        )
        return replace(self, trainer={**self.trainer, "strategy": shared}).for_scoring()

    def alone(self, trainer: pl.Trainer) -> "Trainers":
        """For this process alone, on the device that it has in a trainer, without callbacks."""
        index = trainer.strategy.root_device.index
        single = {"devices": 1 if index is None else [index], "num_nodes": 1, "strategy": "auto"}
        return Trainers({**self.trainer, **single, "callbacks": None, "profiler": None})

    def _callbacks(self) -> list[pl.Callback]:
        return list(
            instantiate_each(self.callbacks, "callbacks", pl.Callback, dirpath=self.folder).values()
        )

    def _loggers(self, name: str) -> list[Logger]:
        """All in one folder. Each start of a run gets its own version."""
        places = {
            "save_dir": self.folder,
            "name": name,
            "version": CSVLogger(self.folder, name).version,
        }
        return list(instantiate_each(self.logger, "logger", Logger, **places).values())

    def _build(
        self, callbacks: list[pl.Callback], loggers: list[Logger], **fixed: Any
    ) -> pl.Trainer:
        """In float32 unless `fixed` names a precision: the CRFs need all of its digits."""
        node = {"_target_": "pytorch_lightning.Trainer", **self.trainer}
        bound = factory(node | {"accelerator": self.accelerator}, "trainer")
        given = bound.keywords
        _check(given)
        arguments = {**given, **_REQUIRED, "precision": 32, **fixed}
        callbacks = [
            *callbacks,
            *_listed(given.get("callbacks")),
            FiniteGradients(),
            WaitingForData(),
        ]
        if not any(isinstance(own, Checkpoint) for own in callbacks):
            arguments["enable_checkpointing"] = False  # Or Lightning adds a saver of its own.
        if arguments.get("enable_checkpointing") is False:
            callbacks = [own for own in callbacks if not isinstance(own, Checkpoint)]
        logger = given.get("logger")
        arguments |= {
            "callbacks": callbacks,
            "logger": (loggers or False) if logger in (None, True) else logger,
            "plugins": [*_listed(given.get("plugins")), _CheckpointFiles()],
            "strategy": _strategy(given),
            "default_root_dir": given.get("default_root_dir") or self.folder,
        }
        atexit.register(_leave_group)
        return call(bound, "trainer", **arguments)


class _CheckpointFiles(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        write(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        contents = read_tensors(Path(path))
        return migrate(contents) if HEADER in contents else contents


def _check(given: Mapping[str, Any]) -> None:
    if (precision := str(given.get("precision", 32))) not in _PRECISIONS:
        raise InputError(f"trainer.precision must be one of {_PRECISIONS}, not {precision}")
    for name, value in _REQUIRED.items():
        if given.get(name, value) != value:
            raise InputError(f"trainer.{name} must be {value}: each epoch shares out its own data")


def _strategy(given: Mapping[str, Any]) -> Any:
    strategy, devices = given.get("strategy", "auto"), given.get("devices", 1)
    if not (isinstance(strategy, str) and strategy.startswith(("auto", "ddp"))):
        return strategy
    count = len(devices) if isinstance(devices, list) else devices
    # A step need not reach every weight: the reader's, or a fixed network's. Spawned or forked
    # processes would end with each phase, and take its results with them.
    several = count != 1 or given.get("num_nodes", 1) > 1
    return "ddp_find_unused_parameters_true" if several else "auto"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _leave_group() -> None:
    """Ends gloo's threads: one that frees a tensor while Python shuts down aborts the process."""
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
