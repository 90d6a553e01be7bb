"""The first phase of training `context_crf`: its network alone, on dense targets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from torch import Tensor, nn

from scenetext_torch.data.truth import Samples
from scenetext_torch.features.network import ContextNetwork
from scenetext_torch.images import to_unit
from scenetext_torch.training.dense_targets import DenseTargets, dense_losses, dense_targets
from scenetext_torch.training.muon import Muon
from scenetext_torch.training.trainer import make_trainer

WARM_UP_STEPS = 100
_SAVE_EVERY = 200


@dataclass(frozen=True)
class DenseExamples(torch.utils.data.Dataset[tuple[Tensor, DenseTargets]]):
    crops: Samples

    def __len__(self) -> int:
        return len(self.crops)

    def __getitem__(self, index: int) -> tuple[Tensor, DenseTargets]:
        crop = self.crops[index]
        return crop.image, dense_targets(crop.truth, *crop.image.shape[1:])


def muon_groups(module: nn.Module) -> list[dict[str, Any]]:
    """Hidden convolutions take orthogonal steps; first layers, heads and gains take Adam's."""
    hidden = [w for w in module.parameters() if w.ndim == 4 and min(w.shape[:2]) >= 16]
    chosen = set(map(id, hidden))
    rest = [w for w in module.parameters() if id(w) not in chosen]
    return [{"params": hidden, "orthogonal": True}, {"params": rest, "weight_decay": 0.0}]


def plateau_then_fall(step: int, steps: int, falling: float = 0.45) -> float:
    """The learning rate's factor: it warms up, holds, and falls over the last share of steps."""
    return min(
        (step + 1) / min(WARM_UP_STEPS, steps / 10),
        1,
        max(0.01, (steps - step) / (falling * steps)),
    )


class NetworkTask(pl.LightningModule):
    def __init__(self, network: ContextNetwork, steps: int, learning_rate: float) -> None:
        super().__init__()
        self.network = network.train()
        self.steps, self.learning_rate = steps, learning_rate

    def training_step(self, batch: tuple[Tensor, DenseTargets]) -> Tensor:
        images, targets = batch
        losses = dense_losses(self.network(to_unit(images)), targets)
        self.log_dict({f"loss/{name}": value for name, value in losses.items()})
        return torch.stack(list(losses.values())).sum()

    def configure_optimizers(self) -> Any:
        optimizer = Muon(muon_groups(self.network), self.learning_rate, weight_decay=0.03)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: plateau_then_fall(step, self.steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def train_network(
    network: ContextNetwork,
    crops: Samples,
    recipe: dict[str, Any],
    trainer: dict[str, Any],
    workers: int,
    folder: Path,
) -> None:
    """Goes on from `folder/network.ckpt`, if an interrupted run left one."""
    path, size, steps = folder / "network.ckpt", recipe["batch_size"], recipe["steps"]
    done = torch.load(path, "cpu", weights_only=True)["global_step"] if path.exists() else 0
    examples = torch.utils.data.Subset(DenseExamples(crops), range(done * size, len(crops)))
    every = min(_SAVE_EVERY, steps)
    saver = ModelCheckpoint(
        folder, path.stem, every_n_train_steps=every, enable_version_counter=False
    )
    make_trainer(
        trainer,
        max_epochs=-1,
        max_steps=steps,
        callbacks=[saver],
        logger=CSVLogger(folder, "network_logs"),
        log_every_n_steps=every,
    ).fit(
        NetworkTask(network, steps, recipe["learning_rate"]),
        torch.utils.data.DataLoader(examples, size, num_workers=workers),
        ckpt_path=path if done else None,
    )
