"""Trains `context_crf`: the CRFs and the recogniser on a fixed network, then all of it together."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from scenetext_torch.data.crops import MixedCrops
from scenetext_torch.data.word_crops import WordCrop
from scenetext_torch.features.network import ContextNetwork, Evidence
from scenetext_torch.models.checkpoint import load
from scenetext_torch.models.context_crf import ContextCrf
from scenetext_torch.training.calibration import Outcomes, calibrate, reported_f
from scenetext_torch.training.context_data import (
    DenseExample,
    DenseExamples,
    Step,
    Steps,
    training_words,
)
from scenetext_torch.training.context_loss import candidate_losses
from scenetext_torch.training.data import checked, renderer
from scenetext_torch.training.dense_targets import dense_losses
from scenetext_torch.training.evaluation import Case, Preparer
from scenetext_torch.training.muon import Muon, muon_groups, plateau_then_fall
from scenetext_torch.training.pretraining import Phase, pretrain
from scenetext_torch.training.reader_data import Lessons
from scenetext_torch.training.reader_loss import reader_batch, reader_losses
from scenetext_torch.training.superpixel_loss import LabelledCrops, crop_losses
from scenetext_torch.training.task import Potentials, Task
from scenetext_torch.training.trainer import own_share
from scenetext_torch.transfers import Parcel

_NAMED_WEIGHTS_SPEED = 5
"""The CRFs' own weights are few and of size 1, so they take longer steps than a network's."""


class ContextTask(Task):
    model: ContextCrf

    def __init__(self, config: dict[str, Any], potentials: Potentials = None) -> None:
        super().__init__(config, potentials)
        self._outcomes: list[list[Outcomes]] = []
        tuning = config["init"] and config["data"]["name"] != "mixture"
        self._tuning = self.recipe["fine_tuning"] if tuning else None
        self._anchor: dict[str, Tensor] = {}
        """The model's state before fine-tuning."""

    @cached_property
    def _crops(self) -> MixedCrops:
        real = self.data.real_sets()
        return MixedCrops(renderer(self.recipe["scenes"]), f"crf {self.data.seed}", 10**9, real)

    @cached_property
    def _words(self) -> list[WordCrop]:
        return training_words(self._crops)

    @property
    def _joint(self) -> bool:
        return self.current_epoch >= self.recipe["fixed_network_epochs"]

    def fit_features(self, folder: Path) -> None:
        """Takes the shipped networks, except those that this run trains from the start."""
        shipped = load(ContextCrf.name)
        if not self.recipe["network"]["steps"]:
            self.model.network.load_state_dict(shipped.network.state_dict())
            self.model.recogniser.load_state_dict(shipped.recogniser.state_dict())
        if not self.recipe["reader"]["steps"]:
            self.model.reader.adopt(shipped.reader)

    def adopt(self, other: ContextCrf) -> None:
        self.model.reader.adopt(other.reader)
        other.reader = self.model.reader
        super().adopt(other)
        self._anchor = {
            k: v.clone() for k, v in other.state_dict().items() if not k.startswith("reader")
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["anchor"] = self._anchor if self._tuning else {}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._anchor = checkpoint["anchor"]

    def train_parts(self, folder: Path) -> None:
        for name, phase in (("network", self._network_phase), ("reader", self._reader_phase)):
            if self.recipe[name]["steps"]:
                trainer, workers = self.hparams["config"]["trainer"], self.data.config["workers"]
                pretrain(phase(), self.recipe[name], trainer, workers, folder)

    def _network_phase(self) -> Phase:
        examples = DenseExamples(replace(self._crops, seed=f"network {self.data.seed}"))
        return Phase("network", self.model.network, examples, _network_losses)

    def _reader_phase(self) -> Phase:
        alphabet, style = self.model.settings.alphabet, self.recipe["reader"]["style"]
        scenes = renderer(self.recipe["scenes"] | {"style": style, "alphabet": alphabet})
        real = [] if self.data.config["name"] == "rendered" else self.data.real_sets("word_shares")
        lessons = Lessons(scenes, real, alphabet, f"reader {self.data.seed}")
        collate = partial(reader_batch, alphabet=alphabet)
        return Phase("reader", self.model.reader, lessons, reader_losses, collate)

    def train_dataloader(self) -> DataLoader[Step]:
        steps = self.recipe["steps_per_epoch"] * self.trainer.world_size
        host, workers = ContextCrf(self.model.settings), self.data.config["workers"]
        own = own_share(
            range(self.current_epoch * steps, (self.current_epoch + 1) * steps), self.trainer
        )
        source = Steps(host, self._crops, self._words, self.recipe["batch_size"], dense=self._joint)
        collate = Parcel.of if workers else None
        return DataLoader(source, None, sampler=own, num_workers=workers, collate_fn=collate)

    def val_dataloader(self) -> DataLoader[Any]:
        return self.data.loader(self.data.part("validation"), Preparer(self.model))

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        """The model moves what it needs."""
        return batch

    def on_train_epoch_start(self) -> None:
        self.model.network.requires_grad_(self._joint)
        self.model.recogniser.train(not self._joint)

    def training_step(self, step: Step) -> Tensor:
        losses = self.losses(step)
        self.log_dict(
            {f"loss/{k}": v for k, v in losses.items()}, on_epoch=True, on_step=False, batch_size=1
        )
        total = torch.stack(list(losses.values())).sum()[None]
        return self.report(total, torch.ones_like(total))

    def losses(self, step: Step) -> dict[str, Tensor]:
        """`crf` and `extraction` are the two CRFs' own; the rest are auxiliary."""
        model, recipe = self.model, self.recipe
        (search,) = model.search(step.images, turned=0.25)
        verdict = model.judge(search.pool.thinned().candidates, search.cores, len(step.images))
        losses = candidate_losses(verdict, step.truths, recipe, self.schedule)
        if step.dense is not None:
            crops = Evidence.join(search.main[: len(step.dense.strokes)])
            losses |= dense_losses(crops, step.dense)
        if self._tuning and self._anchor and self._joint and step.rendered:
            losses["anchor"] = self._tuning["anchor_weight"] * self._drift(step, search.main)
        if step.words:
            words = LabelledCrops.of(
                model.cut([w.image for w in step.words]), [w.mask for w in step.words]
            )
            each = crop_losses(model.superpixel_potentials, words, recipe["loss"], self.schedule)
            losses["extraction"] = (each / words.features.crop.bincount()).mean()
        own = ("crf", "extraction")
        return {k: v * (1 if k in own else recipe["auxiliary_weight"]) for k, v in losses.items()}

    def _before(self, part: str) -> dict[str, Tensor]:
        """The state of one part of the model before fine-tuning."""
        own = ((key.partition("."), value) for key, value in self._anchor.items())
        return {key: value.to(self.device) for (home, _, key), value in own if home == part}

    def _drift(self, step: Step, seen: list[Evidence]) -> Tensor:
        """How far the maps of the rendered crops have moved since fine-tuning began."""
        crops = torch.stack([step.images[k].image for k in step.rendered]).to(self.device)
        with torch.no_grad():
            before = torch.func.functional_call(self.model.network, self._before("network"), crops)
        now = Evidence.join([seen[k] for k in step.rendered])
        pairs = (now.features, before.features), (now.marks, before.marks)
        return torch.stack([(a - b).square().mean() / b.var() for a, b in pairs]).sum()

    def validation_step(self, batch: list[Any]) -> None:
        cases: list[Case] = list(checked(batch))
        self._outcomes += [
            Outcomes.both(self.model, c.prepared, c.words) for c in cases if c.prepared
        ]

    def on_validation_epoch_end(self) -> None:
        unread, read = zip(*self._outcomes, strict=True)
        for name, outcomes in (("unread", unread), ("after_reading", read)):
            confidence = getattr(self.model, name)
            if not (self._tuning and self._anchor):
                calibrate(confidence, outcomes)
                continue
            before = self._before(name)
            confidence.load_state_dict(before)
            calibrate(confidence, outcomes)
            for key, value in confidence.named_buffers():
                value.lerp_(before[key], 1 - self._tuning["refitting"])
        self.log_validation(reported_f(self.model.after_reading, read))
        self._outcomes.clear()

    def configure_optimizers(self) -> Any:
        model, recipe, rate = self.model, self.recipe, self.recipe["learning_rate"]
        if self._tuning:
            rate *= self._tuning["slowing"]
        named = [*model.potentials.parameters(), *model.superpixel_potentials.parameters()]
        groups = [
            *(
                {**group, "lr": recipe["network_learning_rate"]}
                for group in muon_groups(model.network)
            ),
            *muon_groups(model.recogniser),
            *muon_groups(model.terms),
            {"params": named, "lr": _NAMED_WEIGHTS_SPEED * rate, "weight_decay": 0.0},
        ]
        optimizer = Muon([group for group in groups if group["params"]], rate, weight_decay=0.03)
        return plateau_then_fall(optimizer, int(self.trainer.estimated_stepping_batches), 0.7)


def _network_losses(network: ContextNetwork, batch: DenseExample) -> dict[str, Tensor]:
    return dense_losses(network(batch.image), batch.targets)
