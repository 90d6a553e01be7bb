"""What the Lightning modules of all models share."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, DistributedSampler
from tqdm import tqdm

from scenetext_torch.crf import LOSSES, Field, Schedule, likelihood_loss, marginal_loss
from scenetext_torch.data.truth import Sample
from scenetext_torch.errors import InputError
from scenetext_torch.models.checkpoint import HEADER, build, check_potentials, header
from scenetext_torch.models.settings import override
from scenetext_torch.training.data import Data, Item, checked
from scenetext_torch.training.trainer import finite

Potentials = Mapping[str, nn.Module] | None
"""A user's own, by name. A checkpoint holds their weights, but never says how to make them."""
VALIDATION_F = "validation_f"


def crf_loss(field: Field, labels: Tensor, recipe: dict[str, Any], schedule: Schedule) -> Tensor:
    """The character CRF's loss that a recipe names, per graph."""
    if recipe["loss"] == "likelihood":
        return likelihood_loss(field, labels, schedule)
    return marginal_loss(field, labels, schedule, recipe["text_weight"])


class Task(pl.LightningModule):
    """Trains `self.model`. `config` is a run's whole config, in plain values."""

    model: Any

    def __init__(self, config: dict[str, Any], potentials: Potentials = None) -> None:
        super().__init__()
        self.save_hyperparameters({"config": config}, logger=False)
        self.model = build(config["model"]["name"], config["model"]["settings"], potentials)
        self.recipe = config["model"]["training"]
        self.data = Data(config["data"], config["seed"])
        self.schedule = override(Schedule(), self.recipe["propagation"])
        if self.recipe["loss"] not in LOSSES:
            raise InputError(f"the loss must be one of {list(LOSSES)}, not {self.recipe['loss']!r}")

    def fit_features(self, folder: Path) -> None:
        """Fits the parts that are not learned by gradient, or takes the shipped model's."""
        raise NotImplementedError

    def adopt(self, other: Any) -> None:
        """Starts from another model's weights. Added potentials that it lacks keep their own."""
        state = other.state_dict()
        own = {
            k: v for k, v in self.model.state_dict().items() if k.startswith("potentials.added.")
        }
        self.model.load_state_dict(own | state)

    def train_parts(self, folder: Path) -> None:
        """Any phases in which a part of the model learns alone."""

    def draw(self, sample: Sample) -> Image.Image | None:
        """A picture of the model's result: by default, a detector's overlay."""
        return self.model.predict([sample.image])[0].draw()

    def examples(self, part: str, work: Callable[[Sample], Item]) -> Iterator[Item]:
        """`work` on each sample of a part of the data, with a progress bar."""
        loader = self.data.loader(self.data.part(part), work, batch_size=1)
        quiet = self.trainer.progress_bar_callback is None
        for batch in tqdm(loader, f"Preparing {part} images", leave=False, disable=quiet):
            yield from checked(batch)

    def indices(self, count: int, *, shuffle: bool) -> DataLoader[int]:
        """Batches of indices into examples that the task keeps. Each process validates on all."""
        items: Any = range(count)
        size, processes = self.recipe["batch_size"], self.trainer.world_size
        if shuffle and processes > 1:
            own: Any = DistributedSampler(items, processes, self.global_rank, seed=self.data.seed)
            return DataLoader(items, size, sampler=own, collate_fn=list)
        return DataLoader(items, size, shuffle, collate_fn=list)

    def report(self, losses: Tensor, weights: Tensor) -> Tensor:
        """Logs the weighted mean of per-graph losses, and returns it."""
        loss = finite((losses * weights).mean(), self.global_step)
        self.log("loss", loss, prog_bar=True, on_epoch=True, on_step=False, batch_size=len(losses))
        # A negative loss marks a graph on which propagation found the wrong fixed point.
        negative = (losses < -1e-2).sum().float()
        self.log("negative_losses", negative, on_epoch=True, on_step=False, reduce_fx="sum")
        return loss

    def log_validation(self, f: float) -> None:
        self.log(VALIDATION_F, f, prog_bar=True)
        self.log_dict(
            {f"weights/{name}": value for name, value in self.model.named_weights().items()}
        )

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters(), self.recipe["learning_rate"])
        steps = max(1, self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: max(0, 1 - step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[HEADER] = header(self.model)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        check_potentials(
            "the checkpoint", checkpoint, dict.fromkeys(header(self.model)["potentials"])
        )
