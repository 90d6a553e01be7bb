"""A phase of training in which one network learns alone, from an endless supply of examples."""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.inference.checkpoint import read_tensors
from scenetext_torch.ops.transfers import HOST
from scenetext_torch.training.callbacks import finite
from scenetext_torch.training.config import PhaseConfig, weighted
from scenetext_torch.training.datamodule import ImageDataModule
from scenetext_torch.training.echoing import EchoedBatches
from scenetext_torch.training.optimization import Optimization
from scenetext_torch.training.task_data import TaskDataModule
from scenetext_torch.training.trainer import Trainers

_SAVE_EVERY, _VALIDATE_EVERY = 200, 2000


@dataclass(frozen=True)
class Phase:
    name: str
    config: PhaseConfig
    network: nn.Module
    batches: Any
    """A data set that has a batch at every index."""
    losses: Callable[[Any, Any], dict[str, Tensor]]
    """Of the network and a batch."""
    loss_weights: Any
    augment: Callable[[Any, Rng], Any] | None = None
    """Changes a batch on its device, anew for each echo."""
    validate: Callable[[Any], dict[str, float]] | None = None
    compile: Callable[[Any], None] = nn.Module.compile
    """Changes the copy of the network that learns, if the config asks for it."""
    finish: Callable[[], None] | None = None
    """Fits what depends on the trained network."""


class PhaseDataModule(TaskDataModule):
    def __init__(self, images: ImageDataModule, phase: Phase, steps_done: int) -> None:
        super().__init__(images)
        self.phase, self.steps_done = phase, steps_done

    def train_dataloader(self) -> EchoedBatches:
        """The batches after those of the steps that are done."""
        config, done, trainer = self.phase.config, self.steps_done, self.trainer
        per_step = trainer.accumulate_grad_batches if trainer else 1
        # Lightning counts the steps that are done against the loader's length too.
        turns = range(done * per_step, (done + config.steps + 1) * per_step)
        return EchoedBatches(
            self.phase.batches,
            self.own_share(range(turns.stop * self.world[1])),
            turns,
            config.echoes,
            config.echo_lag,
            self.images.workers,
            trainer.strategy.root_device if trainer else HOST,
        )


class PhaseTask(pl.LightningModule):
    """A copy of the phase's network learns, and the network itself is its moving average."""

    def __init__(self, phase: Phase, optimization: Optimization) -> None:
        super().__init__()
        self.phase, self.optimization = phase, optimization.at(phase.config.learning_rate)
        self.network = copy.deepcopy(phase.network).train()
        self._recent: deque[Tensor] = deque(maxlen=_SAVE_EVERY)
        """The logs have the mean of the losses since their last row."""
        if phase.config.compile:
            phase.compile(self.network)

    def on_fit_start(self) -> None:
        self.phase.network.to(self.device)

    def training_step(self, batch: Any) -> Tensor:
        if self.phase.augment:
            batch = self.phase.augment(batch, Rng(f"{self.phase.name} {self.global_step}"))
        losses = weighted(self.phase.losses(self.network, batch), self.phase.loss_weights)
        total = finite(torch.stack(list(losses.values())).sum(), self.global_step)
        self._recent.append(torch.stack([total, *losses.values()]).detach())
        names = "loss", *(f"loss/{name}" for name in losses)
        means = torch.stack(list(self._recent)).mean(0)
        self.log_dict(dict(zip(names, means, strict=True)), batch_size=1)
        return total

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        phase, step = self.phase, self.global_step
        share = 1 / max(1, min(phase.config.averaged_steps, step / 10))
        get_ema_multi_avg_fn(1 - share)(_floats(phase.network), _floats(self.network), None)
        if phase.validate and (step % _VALIDATE_EVERY == 0 or step == phase.config.steps):
            scores = phase.validate(phase.network.eval())
            for logger in self.loggers:  # `self.log` would repeat them in every later row.
                logger.log_metrics(scores, step - 1)

    def configure_optimizers(self) -> Any:
        groups = [{"params": list(self.network.parameters())}]
        return self.optimization.configure(groups, self.phase.config.steps, "loss")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["average"] = self.phase.network.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        learned = {k.removeprefix("network."): v for k, v in checkpoint["state_dict"].items()}
        self.phase.network.load_state_dict(checkpoint.get("average", learned))


def pretrain(
    phase: Phase, images: ImageDataModule, optimization: Optimization, trainers: Trainers
) -> bool:
    """Goes on from the run's `NAME.ckpt`, if there is one. False if it was stopped early."""
    path, steps = trainers.folder / f"{phase.name}.ckpt", phase.config.steps
    done = read_tensors(path)["global_step"] if path.exists() else 0
    every = min(_SAVE_EVERY, steps)
    saver = ModelCheckpoint(
        path.parent, path.stem, every_n_train_steps=every, enable_version_counter=False
    )
    trainer = trainers.for_phase(phase.name, saver, max_steps=steps, log_every_n_steps=every)
    data = PhaseDataModule(images, phase, done)
    trainer.fit(PhaseTask(phase, optimization), datamodule=data, ckpt_path=path if done else None)
    phase.network.cpu().eval()
    if (
        trainer.checkpoint_callback
        and trainer.global_step % every
        and not trainers.trainer.get("fast_dev_run")
    ):
        trainer.save_checkpoint(path)
    complete = trainer.global_step >= trainer.max_steps
    if complete and phase.finish and not trainers.trainer.get("fast_dev_run"):
        phase.finish()
    return complete


def _floats(network: nn.Module) -> list[Tensor]:
    return [own for own in (*network.parameters(), *network.buffers()) if own.is_floating_point()]
