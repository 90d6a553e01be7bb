"""Scores a model on labelled images, under every protocol that fits."""

import copy
import io
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytorch_lightning as pl
from PIL import Image
from torch import distributed
from torch.utils.data import DataLoader, Subset

from scenetext_torch.data.truth import Sample, Samples, TrueWord
from scenetext_torch.data.word_crops import WordCrop, word_crops
from scenetext_torch.detection.confidence import HOPELESS
from scenetext_torch.errors import InputError
from scenetext_torch.images import resize, to_host_bytes
from scenetext_torch.metrics.matching import Tally, tally
from scenetext_torch.metrics.scores import pixel_figures
from scenetext_torch.models.detector import Detector, Prepared, Request
from scenetext_torch.models.extractor import Extractor
from scenetext_torch.models.model import Model
from scenetext_torch.results import Line, Word
from scenetext_torch.tables import Figures
from scenetext_torch.training.data import Data
from scenetext_torch.training.trainer import make_trainer, own_share

PICTURED = 300
"""Only this many of the worst images keep their pictures, for the report."""
_PICTURE_SIDE = 640


@dataclass(frozen=True)
class Case:
    """One image, ready for a model."""

    name: str
    size: tuple[int, int]
    words: tuple[TrueWord, ...]
    prepared: Prepared | None
    crops: tuple[WordCrop, ...]
    picture: bytes | None


@dataclass
class Result:
    """What a model made of one image."""

    name: str
    size: tuple[int, int]
    truth: tuple[TrueWord, ...]
    picture: bytes | None
    """A small JPEG."""
    words: list[Word] = field(default_factory=list)
    doubtful: list[Word] = field(default_factory=list)
    """Under the threshold. They count only in the plot of precision against recall."""
    tallies: dict[str, Tally] = field(default_factory=dict)
    pixels: list[list[float]] = field(default_factory=list)
    """Precision, recall and F of each crop."""

    @property
    def badness(self) -> tuple[float, float, str]:
        """The worst image sorts first: by F at IoU 0.5 or of pixels, then by its errors."""
        if not self.tallies:
            return float(np.mean([f for *_, f in self.pixels] or 1)), 0, self.name
        hits, found, _, true = own = self.tallies["iou"]
        return own.figures()["f"] if found + true else 1, 2 * hits - found - true, self.name


class Preparer:
    """The work of a DataLoader's workers. It keeps its own model on the host, for the settings."""

    def __init__(self, model: Model, *, pictures: bool = False) -> None:
        self.model, self.pictures = copy.deepcopy(model).cpu(), pictures

    def __call__(self, sample: Sample) -> Case:
        prepared = self.model.prepare(sample.image) if isinstance(self.model, Detector) else None
        crops = tuple(word_crops(sample)) if isinstance(self.model, Extractor) else ()
        size = sample.image.shape[1], sample.image.shape[2]
        picture = io.BytesIO()
        if self.pictures:
            scale = min(1, _PICTURE_SIDE / max(size))
            small = resize(sample.image, *(max(1, round(side * scale)) for side in size))
            Image.fromarray(to_host_bytes(small)).save(picture, "JPEG", quality=70)
        return Case(
            sample.name, size, sample.truth.words, prepared, crops, picture.getvalue() or None
        )


def words_of(lines: Iterable[Line]) -> list[Word]:
    return [word for line in lines for word in line.words]


class Evaluation(pl.LightningModule):
    """Each process takes its own images, and none is repeated to even out their shares."""

    def __init__(
        self, model: Model, data: Data, samples: Any, *, pictures: bool, read: bool
    ) -> None:
        super().__init__()
        self.model, self.data, self.samples = model, data, samples
        self.read = read
        self.protocols = [name for name in data.protocols if read or name != "end_to_end"]
        self.preparer = Preparer(model, pictures=pictures)
        self.results: list[Result | InputError] = []
        self.started = time.perf_counter()

    def test_dataloader(self) -> DataLoader[Any]:
        own = own_share(range(len(self.samples)), self.trainer)
        self.started = time.perf_counter()
        return self.data.loader(Subset(self.samples, own), self.preparer)

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        """The model moves what it needs, joined into few tensors."""
        return batch

    def test_step(self, batch: list[Case | InputError]) -> None:
        cases = [case for case in batch if isinstance(case, Case)]
        results = [Result(case.name, case.size, case.words, case.picture) for case in cases]
        if isinstance(self.model, Detector):
            self._detect(self.model, cases, results)
        if isinstance(self.model, Extractor):
            masks = iter(self.model.extract(crop.image for case in cases for crop in case.crops))
            for case, result in zip(cases, results, strict=True):
                result.pixels = [pixel_figures(next(masks), c.mask).tolist() for c in case.crops]
        before = len(self.results)
        done = iter(results)
        self.results += [next(done) if isinstance(case, Case) else case for case in batch]
        if before // PICTURED != len(self.results) // PICTURED:
            scored = (result for result in self.results if isinstance(result, Result))
            for result in sorted(scored, key=lambda result: result.badness)[PICTURED:]:
                result.picture = None

    def _detect(self, model: Detector, cases: Sequence[Case], results: Sequence[Result]) -> None:
        least = model.least_confidence(read=self.read)
        request = Request(None if least is None else min(least, HOPELESS), self.read)
        found = model.detect([case.prepared for case in cases if case.prepared], request)
        for lines, result in zip(found, results, strict=True):
            for word in words_of(lines):
                (result.words if word.confidence >= (least or 0) else result.doubtful).append(word)
            protocols = {*self.protocols, "iou"}
            result.tallies = {name: tally(name, result.truth, result.words) for name in protocols}


@dataclass(frozen=True)
class Evaluated:
    results: list[Result]
    """In the order of the samples."""
    errors: list[str]
    """Of the images that could not be read. The figures leave those out."""
    figures: Figures
    seconds: float
    leading: bool
    """True in one process only."""


def evaluate(
    model: Model,
    data: Data,
    samples: Samples,
    trainer: Mapping[str, Any],
    *,
    pictures: bool = False,
    read: bool = True,
) -> Evaluated:
    evaluation = Evaluation(model, data, samples, pictures=pictures, read=read)
    tester = make_trainer(trainer, logger=False, enable_checkpointing=False, inference_mode=False)
    tester.test(evaluation, verbose=False)
    shares: list[Any] = [evaluation.results] * tester.world_size
    if tester.world_size > 1:
        distributed.all_gather_object(shares, evaluation.results)
    every = [shares[k % len(shares)][k // len(shares)] for k in range(len(samples))]
    results = [result for result in every if isinstance(result, Result)]
    errors = [str(error) for error in every if isinstance(error, InputError)]
    if not results:
        raise InputError(errors[0])
    seconds = time.perf_counter() - evaluation.started
    figures = figures_of(results, evaluation.protocols)
    if not figures:
        raise InputError(f"{model.name} needs stroke masks, and {data.config['name']} has none")
    return Evaluated(results, errors, figures, seconds, tester.is_global_zero)


def figures_of(results: Sequence[Result], protocols: Sequence[str]) -> Figures:
    spelled = any(word.text for result in results for word in result.truth)
    figures = {
        name: Tally.total(result.tallies[name] for result in results).figures()
        for name in protocols
        if results[0].tallies and (spelled or name != "end_to_end")
    }
    if crops := [crop for result in results for crop in result.pixels]:
        figures["pixels"] = dict(
            zip(("precision", "recall", "f"), np.mean(crops, 0).tolist(), strict=True)
        )
    return figures
