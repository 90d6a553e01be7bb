"""What a detector offers its users, whatever its evidence."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.decisions import Verdict
from scenetext_torch.detection.graph import without_twins
from scenetext_torch.errors import InputError
from scenetext_torch.geometry import crop_window
from scenetext_torch.images import ImageLike, read_image
from scenetext_torch.models.extractor import Extractor
from scenetext_torch.models.model import Model, as_images
from scenetext_torch.regions.proposals import Proposals
from scenetext_torch.regions.regions import Regions
from scenetext_torch.regions.views import View, Views
from scenetext_torch.results import Line, Scene

Found = TypeVar("Found", bound=Candidates)
Judged = TypeVar("Judged", bound=Verdict)


@dataclass(frozen=True)
class Prepared:
    """An image, with the work on it that needs no weights. A DataLoader's worker can make it."""

    image: Tensor
    views: tuple[View, ...]
    proposals: tuple[Proposals, ...] = ()
    """For each view, where a model has proposals that need no weights."""

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[2]


@dataclass(frozen=True)
class Pool(Generic[Found]):
    """A batch's candidates, and their pixels."""

    views: Views
    regions: Regions
    candidates: Found

    def thinned(self) -> "Pool[Found]":
        keep = without_twins(self.candidates)
        return Pool(self.views, self.regions[keep], self.candidates[keep])

    def text_map(self, marginals: Tensor, shape: Sequence[int]) -> Tensor:
        """B×1×H×W for a batch of that shape: the likeliest candidate's marginal at each pixel."""
        maps = self.regions.paint(marginals, self.views.pictures)
        return self.views.merge(maps, shape[0], shape[2], shape[3])


class Detector(Model, Generic[Judged]):
    """A subclass supplies the stages: `prepare`, `infer` and `lines`."""

    def prepare(self, image: Tensor) -> Prepared:
        raise NotImplementedError

    def infer(self, batch: Sequence[Prepared], threshold: float | None) -> Judged:
        raise NotImplementedError

    def extractor(self) -> Extractor:
        """What cuts out the strokes of detected words."""
        raise NotImplementedError

    def predict(
        self,
        images: ImageLike | Iterable[ImageLike],
        *,
        threshold: float | None = None,
        masks: bool = False,
        batch_size: int = 4,
    ) -> list[Scene]:
        """One `Scene` for each path, PIL image, H×W×C array or C×H×W tensor.

        Args:
            images: Bytes, or floats from 0 to 1. One that cannot be read raises `InputError`.
            threshold: The least confidence to report, in place of the fitted one.
            masks: Also cut out the strokes of the words, as `Scene.mask`.
            batch_size: Images in one pass. Results do not depend on it.
        """
        scenes = []
        for scene in self.stream(images, threshold=threshold, masks=masks, batch_size=batch_size):
            if scene.error is not None:
                raise InputError(scene.error)
            scenes.append(scene)
        return scenes

    def stream(
        self,
        images: ImageLike | Iterable[ImageLike],
        *,
        threshold: float | None = None,
        masks: bool = False,
        batch_size: int = 4,
    ) -> Iterator[Scene]:
        """`predict`, lazily. An image that cannot be read gives a scene with an `error`."""
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"threshold must lie from 0 to 1, not {threshold}")
        remaining = iter(as_images(images))
        with ThreadPoolExecutor(min(batch_size, torch.get_num_threads())) as workers:
            while sources := list(islice(remaining, batch_size)):
                opened = list(workers.map(self._open, sources))
                readable = [item for item in opened if isinstance(item, Prepared)]
                found = iter(self.detect(readable, threshold))
                for source, item in zip(sources, opened, strict=True):
                    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
                    if isinstance(item, InputError):
                        yield Scene(path, 0, 0, error=str(item))
                        continue
                    lines = next(found)
                    mask = self._strokes(item.image, lines) if masks else None
                    shown = item.image if path is None else os.path.abspath(path)
                    yield Scene(path, item.size[1], item.size[0], lines, mask, source=shown)

    def detect(
        self, batch: Sequence[Prepared], threshold: float | None = None
    ) -> list[tuple[Line, ...]]:
        """The lines of each prepared image."""
        if not batch:
            return []
        with self.predicting():
            return self.lines(self.infer(batch, threshold), [p.size for p in batch], threshold)

    def lines(
        self, verdict: Judged, sizes: Sequence[tuple[int, int]], threshold: float | None = None
    ) -> list[tuple[Line, ...]]:
        raise NotImplementedError

    def _open(self, source: ImageLike) -> Prepared | InputError:
        try:
            return self.prepare(read_image(source))
        except InputError as error:
            return error

    def _strokes(self, image: Tensor, lines: Sequence[Line]) -> np.ndarray:
        mask = np.zeros(image.shape[1:], bool)
        windows = [crop_window(word.box, *mask.shape) for line in lines for word in line.words]
        windows = [window for window in windows if mask[window].size]
        crops = (image[:, rows, columns] for rows, columns in windows)
        for window, strokes in zip(windows, self.extractor().extract(crops), strict=True):
            mask[window] |= strokes
        return mask
