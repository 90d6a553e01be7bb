"""Learns the weights of Pan et al.'s detector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from scenetext_torch.crf import Schedule
from scenetext_torch.data.glyphs import read_glyphs
from scenetext_torch.data.lines import by_words
from scenetext_torch.data.rendering.chance import Chance
from scenetext_torch.data.truth import Sample, Truth
from scenetext_torch.detection.assembly import assemble
from scenetext_torch.metrics import WordScore
from scenetext_torch.models.checkpoint import load
from scenetext_torch.models.detector import Pool, Prepared, Request
from scenetext_torch.models.swt_crf import SwtCrf
from scenetext_torch.training.evaluation import words_of
from scenetext_torch.training.fit_recogniser import fit_recogniser, glyph_features
from scenetext_torch.training.graphs import LabelledGraphs
from scenetext_torch.training.task import Potentials, Task, crf_loss
from scenetext_torch.training.thresholds import fit_decisions


@dataclass
class Example:
    """An image's candidates. Only the recovered ones depend on the weights."""

    truth: Truth
    size: tuple[int, int]
    pool: Pool | None
    """Kept only where recovery needs the pixels."""
    first: LabelledGraphs
    last: LabelledGraphs
    """The first and the last round of inference."""

    @classmethod
    @torch.no_grad()
    def of(cls, model: SwtCrf, prepared: Prepared, truth: Truth) -> "Example":
        pool = model.propose([prepared])
        graph = LabelledGraphs.of(pool.candidates, truth, model.settings.influence)
        kept = pool if model.settings.rounds > 1 else None
        return cls(Truth(truth.words), prepared.size, kept, graph, graph)

    @torch.no_grad()
    def recover(self, model: SwtCrf) -> None:
        if self.pool is not None:
            candidates = model.settle(self.pool, None)[0].candidates
            self.last = LabelledGraphs.of(candidates, self.truth, model.settings.influence)


def graph_losses(
    model: SwtCrf, graphs: LabelledGraphs, recipe: dict[str, Any], schedule: Schedule
) -> Tensor:
    field = model.potentials(graphs.candidates, graphs.pairs, graphs.images).field
    return crf_loss(field, graphs.matches.label, recipe, schedule)


@dataclass(frozen=True)
class _Prepare:
    model: SwtCrf
    training: bool

    def __call__(self, sample: Sample) -> tuple[Prepared, Truth]:
        return self.model.prepare(sample.image), (
            by_words(sample) if self.training else sample
        ).truth


class SwtTask(Task):
    model: SwtCrf

    def __init__(self, config: dict[str, Any], potentials: Potentials = None) -> None:
        super().__init__(config, potentials)
        self.score = WordScore(self.data.protocols[0], sync_on_compute=False)
        self._training: list[Example] = []
        self._validation: list[Example] = []

    def fit_features(self, folder: Path) -> None:
        recipe, seed = self.recipe["recogniser"], self.data.seed
        if recipe["glyphs"] is None:
            self.model.recogniser.load_state_dict(load(SwtCrf.name).recogniser.state_dict())
            return
        chance = Chance(seed)
        features = [glyph_features(part, chance) for part in read_glyphs(Path(recipe["glyphs"]))]
        fit_recogniser(self.model.recogniser, features, recipe["trees"], recipe["dimensions"], seed)

    def on_fit_start(self) -> None:
        host = SwtCrf(self.model.settings)
        self._training, self._validation = (
            [
                Example.of(self.model, *item)
                for item in self.examples(part, _Prepare(host, part == "training"))
            ]
            for part in ("training", "validation")
        )
        if self.trainer.ckpt_path:
            for example in self._training:
                example.recover(self.model)

    def train_dataloader(self) -> DataLoader[int]:
        return self.indices(len(self.data.part("training")), shuffle=True)

    def val_dataloader(self) -> DataLoader[int]:
        return self.indices(len(self._validation), shuffle=False)

    def training_step(self, batch: list[int]) -> Tensor:
        examples = [self._training[index] for index in batch]
        recovered = [example.last for example in examples if example.last is not example.first]
        graphs = LabelledGraphs.join([example.first for example in examples] + recovered)
        losses = graph_losses(self.model, graphs, self.recipe, self.schedule)
        return self.report(losses, graphs.image_weights)

    def on_validation_epoch_start(self) -> None:
        self._fit_decisions()
        done = self.current_epoch + 1
        due = done % self.recipe["recover_every"] == 0 and done != self.trainer.max_epochs
        # Validation always recovers afresh, so that its F is that of prediction.
        for example in self._validation + (self._training if due else []):
            example.recover(self.model)

    def validation_step(self, batch: list[int]) -> None:
        examples = [self._validation[index] for index in batch]
        graphs = LabelledGraphs.join([example.last for example in examples])
        verdict = self.model.judge(graphs.candidates, graphs.images, graphs.pairs)
        found = assemble(self.model.drafts(verdict, Request()), [e.size for e in examples])
        for lines, example in zip(found, examples, strict=True):
            self.score.update(words_of(lines), example.truth.words)

    def on_validation_epoch_end(self) -> None:
        self.log_validation(float(self.score.compute()["f"]))
        self.score.reset()

    def _fit_decisions(self) -> None:
        """Every round cuts with the same thresholds, so all rounds' scores set them."""
        graphs = [graph for example in self._training for graph in (example.first, example.last)]
        fit_decisions(self.model, LabelledGraphs.join(graphs))
