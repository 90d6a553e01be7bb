"""What a detector offers its users, whatever its evidence."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from scenetext_torch.detection.assembly import assemble
from scenetext_torch.detection.explanation import Contests, explanation
from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.detection.pool import PreparedImage
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.errors import InputError
from scenetext_torch.images import ImageLike, read_image
from scenetext_torch.inference.given_boxes import given_jobs, given_lines
from scenetext_torch.inference.masks import stroke_masks
from scenetext_torch.inference.model import Model, as_images
from scenetext_torch.inference.streaming import ImageJob, run_jobs
from scenetext_torch.reader.decoding import Vocabulary
from scenetext_torch.reader.reading import Reading, TextRegion
from scenetext_torch.results import Line, Scene

Images = ImageLike | Iterable[ImageLike]


@dataclass(frozen=True)
class DetectOptions:
    """What a user asks of detection."""

    threshold: float | None = None
    read: bool = True
    vocabulary: Vocabulary | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must lie from 0 to 1, not {self.threshold}")


class Detector(Model):
    """A subclass supplies the stages: `prepare`, `detect_characters` and `find_words`."""

    def prepare(self, image: Tensor) -> PreparedImage:
        raise NotImplementedError

    def detect_characters(self, batch: Sequence[PreparedImage]) -> CrfOutput:
        raise NotImplementedError

    def find_words(
        self, crf: Any, batch: Sequence[PreparedImage], options: DetectOptions
    ) -> list[WordHypothesis]:
        """The words to report, from what `detect_characters` gave."""
        raise NotImplementedError

    def contests(
        self, crf: Any, batch: Sequence[PreparedImage], options: DetectOptions
    ) -> Contests | None:
        """The rival words behind `find_words`, if the detector has any."""
        return None

    def least_confidence(self) -> float:
        """The default threshold on whole words. A lower one only adds words to the same ones."""
        raise NotImplementedError

    def extract_strokes(self, crops: Iterable[Tensor]) -> list[np.ndarray]:
        """The masks of the crops of detected words."""
        raise NotImplementedError

    def vocabulary(self, characters: str | None, words: Iterable[str] | None) -> Vocabulary:
        raise InputError(
            f"{self.name} reads only its own candidates, one at a time; "
            "use context_crf for given boxes, word lists and sets of characters"
        )

    def read_given(
        self, regions: Sequence[TextRegion], options: DetectOptions
    ) -> list[tuple[Reading, float]]:
        """Each one's reading and text confidence. Only for a detector that has a `vocabulary`."""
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
            threshold: The least confidence to report, in place of the model's own.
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
        work = partial(self._scenes, DetectOptions(threshold, read, vocabulary), masks)
        jobs: Iterable[ImageJob[PreparedImage]] = (
            ImageJob.of(image, self.prepare) for image in as_images(images)
        )
        if boxes is not None:
            jobs = given_jobs(as_images(images), boxes)
        return run_jobs(jobs, work, batch_size, self.device)

    def detect(
        self, batch: Sequence[PreparedImage], options: DetectOptions | None = None
    ) -> list[tuple[Line, ...]]:
        """The lines of each prepared image."""
        if not batch:
            return []
        options = options or DetectOptions()
        with self.predicting():
            if batch[0].given is not None:
                return given_lines(
                    batch, partial(self.read_given, options=options) if options.read else None
                )
            return self._lines(self.detect_characters(batch), batch, options)

    def explain(self, image: ImageLike, *, threshold: float | None = None) -> Image.Image:
        """A picture of the stages side by side, from the candidates to the mask."""
        options, prepared = DetectOptions(threshold), self.prepare(read_image(image))
        with self.predicting():
            crf = self.detect_characters([prepared])
            (lines,) = self._lines(crf, [prepared], options)
            contests = self.contests(crf, [prepared], options)
        (mask,) = stroke_masks(self.extract_strokes, [prepared], [lines])
        scene = Scene(None, *prepared.size[::-1], lines, mask, source=prepared.image)
        return explanation(scene, crf, contests)

    def _lines(
        self, crf: CrfOutput, batch: Sequence[PreparedImage], options: DetectOptions
    ) -> list[tuple[Line, ...]]:
        words = self.find_words(crf, batch, options)
        return assemble(words, [item.size for item in batch], self.settings.margin)

    def _scenes(
        self,
        options: DetectOptions,
        masks: bool,
        batch: list[tuple[str | None, PreparedImage | InputError]],
    ) -> list[Scene]:
        prepared = [item for _, item in batch if isinstance(item, PreparedImage)]
        lines = self.detect(prepared, options)
        found = zip_longest(
            lines, stroke_masks(self.extract_strokes, prepared, lines) if masks else ()
        )
        scenes = []
        for path, item in batch:
            if isinstance(item, InputError):
                scenes.append(Scene(path, 0, 0, error=str(item)))
                continue
            shown = item.image if path is None else os.path.abspath(path)
            scenes.append(Scene(path, *item.size[::-1], *next(found), source=shown))
        return scenes
