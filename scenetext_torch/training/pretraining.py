"""A phase of training in which one network learns alone, from an endless supply of examples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from torch import Tensor, nn
from torch.utils.data import DataLoader, Subset

from scenetext_torch.training.callbacks import finite
from scenetext_torch.training.config import PhaseConfig, weighted
from scenetext_torch.training.datamodule import ImageDataModule
from scenetext_torch.training.optimization import Optimization
from scenetext_torch.training.task_data import TaskDataModule
from scenetext_torch.training.trainer import Trainers

_SAVE_EVERY = 200


@dataclass(frozen=True)
class Phase:
    name: str
    config: PhaseConfig
    network: nn.Module
    examples: Any
    """A data set that has an example at every index."""
    losses: Callable[[Any, Any], dict[str, Tensor]]
    """Of the network and a batch."""
    loss_weights: Any
    collate: Callable[[list[Any]], Any] | None = None


class PhaseDataModule(TaskDataModule):
    def __init__(self, images: ImageDataModule, phase: Phase, steps_done: int) -> None:
        super().__init__(images)
        self.phase, self.steps_done = phase, steps_done

    def train_dataloader(self) -> DataLoader[Any]:
        """The examples after those of the steps that are done."""
        phase, size = self.phase, self.phase.config.batch_size
        per_step = (
            size * self.world[1] * (self.trainer.accumulate_grad_batches if self.trainer else 1)
        )
        # Lightning counts the steps that are done against the loader's length too.
        indices = range(
            self.steps_done * per_step, (self.steps_done + phase.config.steps + 1) * per_step
        )
        examples = Subset(phase.examples, self.own_share(indices))
        return DataLoader(examples, size, num_workers=self.images.workers, collate_fn=phase.collate)

    def transfer_batch_to_device(self, batch: Any, *arguments: Any) -> Any:
        return self.images.transfer_batch_to_device(batch, *arguments)


class PhaseTask(pl.LightningModule):
    def __init__(self, phase: Phase, optimization: Optimization) -> None:
        super().__init__()
        self.network, self.phase = phase.network.train(), phase
        self.optimization = optimization.at(phase.config.learning_rate)

    def training_step(self, batch: Any) -> Tensor:
        losses = weighted(self.phase.losses(self.network, batch), self.phase.loss_weights)
        self.log_dict({f"loss/{name}": value for name, value in losses.items()}, batch_size=1)
        return finite(torch.stack(list(losses.values())).sum(), self.global_step)

    def configure_optimizers(self) -> Any:
        groups = [{"params": list(self.network.parameters())}]
        return self.optimization.configure(groups, self.phase.config.steps, "loss")


def pretrain(
    phase: Phase, images: ImageDataModule, optimization: Optimization, trainers: Trainers
) -> bool:
    """Goes on from the run's `NAME.ckpt`, if there is one. False if it was stopped early."""
    path, steps = trainers.folder / f"{phase.name}.ckpt", phase.config.steps
    done = torch.load(path, "cpu", weights_only=True)["global_step"] if path.exists() else 0
    every = min(_SAVE_EVERY, steps)
    saver = ModelCheckpoint(
        path.parent, path.stem, every_n_train_steps=every, enable_version_counter=False
    )
    trainer = trainers.for_phase(phase.name, saver, max_steps=steps, log_every_n_steps=every)
    data = PhaseDataModule(images, phase, done)
    trainer.fit(PhaseTask(phase, optimization), datamodule=data, ckpt_path=path if done else None)
    phase.network.eval()
    if (
        trainer.checkpoint_callback
        and trainer.global_step % every
        and not trainers.trainer.get("fast_dev_run")
    ):
        trainer.save_checkpoint(path)
    return trainer.global_step >= trainer.max_steps
