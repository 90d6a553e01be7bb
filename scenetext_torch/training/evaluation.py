"""Scores a model on labelled images, under every protocol that fits."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
from torch import nn

from scenetext_torch.data.truth import Sample, Samples, TrueWord
from scenetext_torch.data.word_crops import WordCrop, word_crops
from scenetext_torch.errors import InputError
from scenetext_torch.metrics import PixelScore, WordScore
from scenetext_torch.models.detector import Detector, Prepared
from scenetext_torch.models.extractor import Extractor
from scenetext_torch.models.model import Model
from scenetext_torch.results import Line
from scenetext_torch.training.data import Data, checked
from scenetext_torch.training.trainer import make_trainer

Figures = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Case:
    """One image, ready for a model."""

    words: tuple[TrueWord, ...]
    prepared: Prepared | None
    crops: tuple[WordCrop, ...]


class Preparer:
    """The work of a DataLoader's workers. It keeps its own model on the host, for the settings."""

    def __init__(self, model: Model) -> None:
        self.model = copy.deepcopy(model).cpu()

    def __call__(self, sample: Sample) -> Case:
        prepared = self.model.prepare(sample.image) if isinstance(self.model, Detector) else None
        crops = tuple(word_crops(sample)) if isinstance(self.model, Extractor) else ()
        return Case(sample.truth.words, prepared, crops)


def score_words(
    score: Any, found: Iterable[Sequence[Line]], truth: Iterable[Sequence[TrueWord]]
) -> None:
    for lines, words in zip(found, truth, strict=True):
        score.update([word for line in lines for word in line.words], words)


class Evaluation(pl.LightningModule):
    def __init__(self, model: Model, protocols: Sequence[str]) -> None:
        super().__init__()
        self.model = model
        self.scores = nn.ModuleDict({name: WordScore(name) for name in protocols})
        self.pixels = PixelScore()
        self.figures: Figures = {}
        self._spelled = False

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        """The model moves what it needs, joined into few tensors."""
        return batch

    def test_step(self, batch: list[Case | InputError]) -> None:
        cases = list(checked(batch))
        if isinstance(self.model, Detector):
            found = self.model.detect([case.prepared for case in cases if case.prepared])
            for score in self.scores.values():
                score_words(score, found, (case.words for case in cases))
            self._spelled |= any(word.text for case in cases for word in case.words)
        if isinstance(self.model, Extractor):
            crops = [crop for case in cases for crop in case.crops]
            for crop, mask in zip(crops, self.model.extract(c.image for c in crops), strict=True):
                self.pixels.update(mask, crop.mask)

    def on_test_epoch_end(self) -> None:
        scores: dict[str, Any] = {**self.scores, "pixels": self.pixels}
        self.figures = {
            name: {key: float(value) for key, value in score.compute().items()}
            for name, score in scores.items()
            if score.update_called and (name != "end_to_end" or self._spelled)
        }


def evaluate(model: Model, data: Data, samples: Samples, trainer: Mapping[str, Any]) -> Figures:
    evaluation = Evaluation(model, data.protocols)
    # One device: a distributed sampler would repeat images, and so change the figures.
    single = {**trainer, "devices": 1, "num_nodes": 1, "strategy": "auto"}
    tester = make_trainer(single, logger=False, enable_checkpointing=False, inference_mode=False)
    tester.test(evaluation, data.loader(samples, Preparer(model)), verbose=False)
    if not evaluation.figures:
        raise InputError(f"{model.name} needs stroke masks, and {data.config['name']} has none")
    return evaluation.figures
