"""Scores a model on labelled images, under every protocol that fits."""

import copy
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import pytorch_lightning as pl
from PIL import Image
from torch import distributed
from torch.utils.data import DataLoader, Subset

from scenetext_torch.data.truth import Sample, TrueWord, WordCrop, word_crops
from scenetext_torch.detection.pool import PreparedImage
from scenetext_torch.errors import InputError
from scenetext_torch.inference.detector import DetectOptions, Detector
from scenetext_torch.inference.model import Model
from scenetext_torch.metrics import PixelScore, WordScore
from scenetext_torch.ops.resampling import resize, to_host_bytes
from scenetext_torch.results import Word
from scenetext_torch.results.drawing import picture_bytes
from scenetext_torch.results.scene import words_of
from scenetext_torch.results.tables import Metrics
from scenetext_torch.superpixel.extractor import Extractor
from scenetext_torch.training.datamodule import ImageDataModule, SplitName
from scenetext_torch.training.task_data import TaskDataModule

_HOPELESS = 0.03
"""The plot of precision against recall ends at this confidence."""
PICTURED = 300
"""Only this many of the worst images keep their pictures, for the report."""
_PICTURE_SIDE = 640


@dataclass(frozen=True)
class PreparedSample:
    """One labelled image, ready for a model."""

    name: str
    size: tuple[int, int]
    words: tuple[TrueWord, ...]
    image: PreparedImage | None
    crops: tuple[WordCrop, ...]
    picture: bytes | None


@dataclass
class ImageResult:
    """What a model made of one image."""

    name: str
    size: tuple[int, int]
    truth: tuple[TrueWord, ...]
    picture: bytes | None
    """A small JPEG."""
    words: list[Word] = field(default_factory=list)
    doubtful: list[Word] = field(default_factory=list)
    """Under the threshold. They count only in the plot of precision against recall."""
    scores: dict[str, WordScore | PixelScore] = field(default_factory=dict)
    """By protocol, of this image alone. A detector always has `iou`."""

    @cached_property
    def badness(self) -> tuple[float, float, str]:
        """The worst image sorts first: by F at IoU 0.5 or of pixels, then by its errors."""
        if "iou" not in self.scores:
            return metrics_of([self], ["pixels"]).get("pixels", {"f": 1})["f"], 0, self.name
        hits, found, _, true = self.scores["iou"].totals
        return 2 * hits / (found + true) if found + true else 1, 2 * hits - found - true, self.name


@dataclass(frozen=True)
class Evaluated:
    results: list[ImageResult]
    """In the order of the samples."""
    errors: list[str]
    """Of the images that could not be read. The metrics leave those out."""
    metrics: Metrics
    seconds: float


class EvaluationDataModule(TaskDataModule):
    """Each process takes its own images, and none is repeated to even out their shares."""

    def __init__(
        self, images: ImageDataModule, split: SplitName, model: Model, pictures: bool
    ) -> None:
        super().__init__(images)
        self.samples: Any = images.dataset(split)
        # Workers get a model of their own, on the host, for its settings.
        self.transform = partial(_prepare, copy.deepcopy(model).cpu(), pictures)

    def test_dataloader(self) -> DataLoader[PreparedSample | InputError]:
        own = self.own_share(range(len(self.samples)))
        return self.images.transformed(Subset(self.samples, own), self.transform)


class EvaluationTask(pl.LightningModule):
    def __init__(self, model: Model, protocols: Sequence[str], read: bool) -> None:
        super().__init__()
        self.model, self.protocols, self.read = model, protocols, read
        self.results: list[ImageResult | InputError] = []

    def on_test_start(self) -> None:
        self.started = time.perf_counter()

    def test_step(self, batch: list[PreparedSample | InputError]) -> None:
        samples = [item for item in batch if isinstance(item, PreparedSample)]
        results = [ImageResult(own.name, own.size, own.words, own.picture) for own in samples]
        if isinstance(self.model, Detector):
            self._detect(self.model, samples, results)
        if isinstance(self.model, Extractor):
            self._extract(self.model, samples, results)
        before, done = len(self.results), iter(results)
        self.results += [item if isinstance(item, InputError) else next(done) for item in batch]
        if before // PICTURED != len(self.results) // PICTURED:
            scored = (result for result in self.results if isinstance(result, ImageResult))
            for result in sorted(scored, key=lambda result: result.badness)[PICTURED:]:
                result.picture = None

    def _detect(
        self, model: Detector, samples: Sequence[PreparedSample], results: Sequence[ImageResult]
    ) -> None:
        least = model.least_confidence()
        options = DetectOptions(min(least, _HOPELESS), self.read)
        found = model.detect([sample.image for sample in samples if sample.image], options)
        for lines, result in zip(found, results, strict=True):
            for word in words_of(lines):
                (result.words if word.confidence >= least else result.doubtful).append(word)
            for protocol in {*self.protocols, "iou"}:
                result.scores[protocol] = score = WordScore(protocol, sync_on_compute=False)
                score.update(result.words, result.truth)

    def _extract(
        self, model: Extractor, samples: Sequence[PreparedSample], results: Sequence[ImageResult]
    ) -> None:
        masks = iter(model.extract(crop.image for sample in samples for crop in sample.crops))
        for sample, result in zip(samples, results, strict=True):
            if sample.crops:
                result.scores["pixels"] = score = PixelScore(sync_on_compute=False)
                for crop in sample.crops:
                    score.update(next(masks), crop.mask)


def evaluate(
    model: Model,
    images: ImageDataModule,
    split: SplitName,
    trainer: pl.Trainer,
    *,
    pictures: bool = False,
    read: bool = True,
) -> Evaluated:
    """Under DDP every process gets the whole result."""
    protocols = [name for name in images.protocols if read or name != "end_to_end"]
    task = EvaluationTask(model, protocols, read)
    trainer.test(
        task, datamodule=EvaluationDataModule(images, split, model, pictures), verbose=False
    )
    shares: list[Any] = [task.results] * trainer.world_size
    if trainer.world_size > 1:
        distributed.all_gather_object(shares, task.results)
    every = [item for turn in zip_longest(*shares) for item in turn if item is not None]
    results = [result for result in every if isinstance(result, ImageResult)]
    errors = [str(error) for error in every if isinstance(error, InputError)]
    if not results:
        raise InputError(errors[0] if errors else "trainer.limit_test_batches leaves no image")
    metrics = metrics_of(results, [*protocols, "pixels"])
    if not metrics:
        raise InputError(f"{model.name} needs stroke masks, and {images.name} has none")
    return Evaluated(results, errors, metrics, time.perf_counter() - task.started)


def metrics_of(results: Sequence[ImageResult], protocols: Iterable[str]) -> Metrics:
    """Under those protocols that the images have scores, and for `end_to_end` texts, for."""
    spelled = any(word.text for result in results for word in result.truth)
    metrics = {}
    for name in protocols:
        scores = [result.scores[name] for result in results if name in result.scores]
        if scores and (spelled or name != "end_to_end"):
            total = PixelScore(False) if name == "pixels" else WordScore(name, False)
            for score in scores:
                total.merge_state(score)
            metrics[name] = {part: value.item() for part, value in total.compute().items()}
    return metrics


def _prepare(model: Model, pictures: bool, sample: Sample) -> PreparedSample:
    image = model.prepare(sample.image) if isinstance(model, Detector) else None
    crops = tuple(word_crops(sample)) if isinstance(model, Extractor) else ()
    size, picture = (sample.image.shape[1], sample.image.shape[2]), None
    if pictures:
        scale = min(1, _PICTURE_SIDE / max(size))
        small = resize(sample.image, *(max(1, round(side * scale)) for side in size))
        picture = picture_bytes(Image.fromarray(to_host_bytes(small)), "JPEG", quality=70)
    return PreparedSample(sample.name, size, sample.truth.words, image, crops, picture)
