"""A phase of training in which one network learns alone, from an endless supply of examples."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from torch import Tensor, nn
from torch.utils.data import DataLoader, Subset

from scenetext_torch.training.muon import Muon, muon_groups, plateau_then_fall
from scenetext_torch.training.trainer import finite, loggers, make_trainer, own_share
from scenetext_torch.transfers import moved

_SAVE_EVERY = 200


@dataclass(frozen=True)
class Phase:
    name: str
    network: nn.Module
    examples: Any
    losses: Callable[[Any, Any], dict[str, Tensor]]
    """Of the network and a batch."""
    collate: Callable[[list[Any]], Any] | None = None


class Pretraining(pl.LightningModule):
    def __init__(self, phase: Phase, recipe: dict[str, Any], workers: int, done: int) -> None:
        super().__init__()
        self.network, self.phase, self.recipe = phase.network.train(), phase, recipe
        self.workers, self.done = workers, done

    def train_dataloader(self) -> DataLoader[Any]:
        """The examples after those of the steps that are done."""
        phase, size = self.phase, self.recipe["batch_size"]
        per_step = size * self.trainer.world_size
        indices = range(self.done * per_step, (self.recipe["steps"] + 1) * per_step)
        examples = Subset(phase.examples, own_share(indices, self.trainer))
        return DataLoader(examples, size, num_workers=self.workers, collate_fn=phase.collate)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, _: int) -> Any:
        """Lightning cannot rebuild a frozen dataclass, and would copy each tensor apart."""
        return moved(batch, device)

    def training_step(self, batch: Any) -> Tensor:
        losses = self.phase.losses(self.network, batch)
        self.log_dict({f"loss/{name}": value for name, value in losses.items()}, batch_size=1)
        return finite(torch.stack(list(losses.values())).sum(), self.global_step)

    def configure_optimizers(self) -> Any:
        optimizer = Muon(muon_groups(self.network), self.recipe["learning_rate"], weight_decay=0.03)
        return plateau_then_fall(optimizer, self.recipe["steps"], 0.45)


def pretrain(
    phase: Phase, recipe: dict[str, Any], trainer: dict[str, Any], workers: int, folder: Path
) -> None:
    """Goes on from `folder/NAME.ckpt`, if an interrupted run left one."""
    path, steps = folder / f"{phase.name}.ckpt", recipe["steps"]
    done = torch.load(path, "cpu", weights_only=True)["global_step"] if path.exists() else 0
    every = min(_SAVE_EVERY, steps)
    saver = ModelCheckpoint(
        folder, path.stem, every_n_train_steps=every, enable_version_counter=False
    )
    runner = make_trainer(
        trainer,
        precision=trainer.get("precision", 32),
        max_epochs=-1,
        max_steps=steps,
        callbacks=[saver],
        logger=loggers(folder, f"{phase.name}_logs"),
        log_every_n_steps=every,
    )
    runner.fit(Pretraining(phase, recipe, workers, done), ckpt_path=path if done else None)
    phase.network.eval()
