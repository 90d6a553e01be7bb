"""What a detector offers its users, whatever its evidence."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from scenetext_torch.detection.assembly import assemble
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.decisions import Verdict
from scenetext_torch.detection.drafts import Draft
from scenetext_torch.detection.explanation import explanation
from scenetext_torch.detection.given import given_line, given_quads
from scenetext_torch.detection.graph import without_twins
from scenetext_torch.errors import InputError
from scenetext_torch.geometry import crop_window, near_quad
from scenetext_torch.images import ImageLike, read_image, to_host_bytes
from scenetext_torch.models.extractor import Extractor
from scenetext_torch.models.feeding import Job, run_jobs
from scenetext_torch.models.model import Model, as_images
from scenetext_torch.recognition.reading import Place, Reading
from scenetext_torch.recognition.spelling import Vocabulary
from scenetext_torch.regions.proposals import Proposals
from scenetext_torch.regions.regions import Regions
from scenetext_torch.regions.views import View, Views
from scenetext_torch.results import Line, Scene

Found = TypeVar("Found", bound=Candidates)
Images = ImageLike | Iterable[ImageLike]


@dataclass(frozen=True)
class Request:
    """What a user asks of detection."""

    threshold: float | None = None
    read: bool = True
    vocabulary: Vocabulary | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must lie from 0 to 1, not {self.threshold}")


@dataclass(frozen=True)
class Prepared:
    """An image, with the work on it that needs no weights. A DataLoader's worker can make it."""

    image: Tensor
    views: tuple[View, ...] = ()
    proposals: tuple[Proposals, ...] = ()
    """For each view, where a model has proposals that need no weights."""
    given: np.ndarray | None = None
    """W×4×2: the words that a user has found by other means."""

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[2]


def numbered_views(batch: Sequence[Prepared]) -> list[tuple[int, View]]:
    return [(index, view) for index, item in enumerate(batch) for view in item.views]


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


class Detector(Model):
    """A subclass supplies the stages: `prepare`, `infer` and `find`."""

    def prepare(self, image: Tensor) -> Prepared:
        raise NotImplementedError

    def infer(self, batch: Sequence[Prepared], threshold: float | None) -> Verdict:
        raise NotImplementedError

    def find(self, verdict: Verdict, batch: Sequence[Prepared], request: Request) -> list[Draft]:
        """The words to report, from what `infer` gave."""
        raise NotImplementedError

    def least_confidence(self, *, read: bool) -> float | None:
        """The fitted threshold on whole words, if a lower one only adds words to the same ones."""
        return None

    def extractor(self) -> Extractor:
        """What cuts out the strokes of detected words."""
        raise NotImplementedError

    def vocabulary(self, characters: str | None, words: Iterable[str] | None) -> Vocabulary:
        raise InputError(
            f"{self.name} reads only its own candidates, one at a time; "
            "use context_crf for given boxes, word lists and sets of characters"
        )

    def read(self, lines: Sequence[Sequence[Place]], request: Request) -> list[list[Reading]]:
        """Only for a detector that has a `vocabulary`."""
        raise NotImplementedError

    def predict(
        self,
        images: Images,
        *,
        threshold: float | None = None,
        masks: bool = False,
        read: bool = True,
        boxes: Iterable[ArrayLike] | None = None,
        words: Iterable[str] | None = None,
        characters: str | None = None,
        batch_size: int = 4,
    ) -> list[Scene]:
        """One `Scene` for each path, PIL image, H×W×C array or C×H×W tensor.

        Args:
            images: Bytes, or floats from 0 to 1. One that cannot be read raises `InputError`.
            threshold: The least confidence to report, in place of the fitted one.
            masks: Also cut out the strokes of the words, as `Scene.mask`.
            read: False leaves every text empty, and is faster.
            boxes: For each image, its words' boxes or quadrilaterals, in place of detection.
            words: Words to prefer, in any letter case, where the picture leaves a doubt.
            characters: The only characters to read.
            batch_size: Images in one pass. Results do not depend on it.
        """
        scenes = []
        for scene in self.stream(
            images,
            threshold=threshold,
            masks=masks,
            read=read,
            boxes=boxes,
            words=words,
            characters=characters,
            batch_size=batch_size,
        ):
            if scene.error is not None:
                raise InputError(scene.error)
            scenes.append(scene)
        return scenes

    def stream(
        self,
        images: Images,
        *,
        threshold: float | None = None,
        masks: bool = False,
        read: bool = True,
        boxes: Iterable[ArrayLike] | None = None,
        words: Iterable[str] | None = None,
        characters: str | None = None,
        batch_size: int = 4,
    ) -> Iterator[Scene]:
        """`predict`, lazily. An image that cannot be read gives a scene with an `error`."""
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        guided = words is not None or characters is not None
        if guided and not read:
            raise InputError("a word list or a set of characters has no effect without reading")
        needs_reader = guided or (read and boxes is not None)
        vocabulary = self.vocabulary(characters, words) if needs_reader else None
        work = partial(self._scenes, Request(threshold, read, vocabulary), masks)
        return run_jobs(self._jobs(as_images(images), boxes), work, batch_size, self.device)

    def detect(
        self, batch: Sequence[Prepared], request: Request | None = None
    ) -> list[tuple[Line, ...]]:
        """The lines of each prepared image."""
        if not batch:
            return []
        request = request or Request()
        with self.predicting():
            if batch[0].given is not None:
                return self._read_given(batch, request)
            return self._lines(self.infer(batch, request.threshold), batch, request)

    def explain(self, image: ImageLike, *, threshold: float | None = None) -> Image.Image:
        """A picture of the stages side by side, from the candidates to the mask."""
        request, prepared = Request(threshold), self.prepare(read_image(image))
        with self.predicting():
            verdict = self.infer([prepared], threshold)
            (lines,) = self._lines(verdict, [prepared], request)
        (mask,) = self._strokes([prepared], [lines])
        scene = Scene(None, *prepared.size[::-1], lines, mask, source=prepared.image)
        return explanation(scene, verdict)

    def _lines(
        self, verdict: Verdict, batch: Sequence[Prepared], request: Request
    ) -> list[tuple[Line, ...]]:
        return assemble(self.find(verdict, batch, request), [item.size for item in batch])

    def _jobs(
        self, images: Iterable[ImageLike], boxes: Iterable[ArrayLike] | None
    ) -> Iterator[Job[Prepared]]:
        if boxes is None:
            yield from (Job.of(image, self.prepare) for image in images)
            return
        remaining, mismatch = iter(boxes), "boxes needs one list of boxes for each image"
        for image in images:
            if (own := next(remaining, None)) is None:
                raise InputError(mismatch)
            yield Job.of(image, partial(Prepared, given=given_quads(own)))
        if next(remaining, None) is not None:
            raise InputError(mismatch)

    def _scenes(
        self, request: Request, masks: bool, batch: list[tuple[str | None, Prepared | InputError]]
    ) -> list[Scene]:
        prepared = [item for _, item in batch if isinstance(item, Prepared)]
        lines = self.detect(prepared, request)
        found = zip_longest(lines, self._strokes(prepared, lines) if masks else ())
        scenes = []
        for path, item in batch:
            if isinstance(item, InputError):
                scenes.append(Scene(path, 0, 0, error=str(item)))
                continue
            shown = item.image if path is None else os.path.abspath(path)
            scenes.append(Scene(path, *item.size[::-1], *next(found), source=shown))
        return scenes

    def _read_given(self, batch: Sequence[Prepared], request: Request) -> list[tuple[Line, ...]]:
        given = [item.given for item in batch if item.given is not None]
        images = (to_host_bytes(item.image) for item in batch)
        places = [
            [Place(i, quad)] for i, quads in zip(images, given, strict=True) for quad in quads
        ]
        unread: list[Any] = [[None]] * len(places)
        readings = iter(self.read(places, request) if request.read else unread)
        return [
            tuple(given_line(quad, next(readings)[0], item.size) for quad in quads)
            for item, quads in zip(batch, given, strict=True)
        ]

    def _strokes(
        self, batch: Sequence[Prepared], lines: Sequence[Sequence[Line]]
    ) -> list[np.ndarray]:
        """Each image's mask. The crops of all their words are cut together."""
        masks = [np.zeros(item.size, bool) for item in batch]
        places = [
            (index, word.quad, window)
            for index, own in enumerate(lines)
            for line in own
            for word in line.words
            if masks[index][window := crop_window(word.box, *batch[index].size)].size
        ]
        cut = self.extractor().extract(batch[k].image[:, *window] for k, _, window in places)
        for (index, quad, window), strokes in zip(places, cut, strict=True):
            # The upright crop of a tilted word shows much that is not the word.
            masks[index][window] |= strokes & near_quad(quad, window)
        return masks
