"""Words that a user has found by other means."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from scenetext_torch.detection.assembly import boxes_within, characters_of, whole_pixels
from scenetext_torch.detection.pool import PreparedImage
from scenetext_torch.errors import InputError
from scenetext_torch.images import ImageLike
from scenetext_torch.inference.streaming import ImageJob
from scenetext_torch.ops.geometry import boxes_of, clockwise, quads_of, rectangle_around
from scenetext_torch.ops.probabilities import sigmoid
from scenetext_torch.ops.resampling import to_host_bytes
from scenetext_torch.reader.reading import Reading, TextRegion
from scenetext_torch.results import Line, Word

ReadGiven = Callable[[Sequence[TextRegion]], list[tuple[Reading, float]]]
_FORMS = "[left, top, right, bottom], or four [x, y] corners"


def given_quads(boxes: ArrayLike) -> np.ndarray:
    """One image's boxes and quadrilaterals, as W×4×2 corners that run clockwise."""
    try:
        shapes = [np.array(box.tolist() if hasattr(box, "tolist") else box, float) for box in boxes]  # type: ignore
    except (TypeError, ValueError) as error:
        raise InputError(f"boxes needs a list for each image, of {_FORMS}") from error
    quads = []
    for shape in shapes:
        if shape.shape not in ((4,), (8,), (4, 2)) or not (np.abs(shape) < 1e7).all():
            raise InputError(f"boxes needs a list for each image, of {_FORMS}; found {shape}")
        if shape.shape == (4,) and (shape[2:] <= shape[:2]).any():
            raise InputError(f"the box {shape.tolist()} is empty; a box is {_FORMS}")
        quad = quads_of(shape) if shape.shape == (4,) else clockwise(shape.reshape(4, 2))
        if not cv2.isContourConvex(quad.astype("f4")):
            quad = rectangle_around(quad, least=1)  # Its corners cross over, or lie in a row.
        quads.append(quad)
    return np.reshape(quads, (-1, 4, 2))


def given_jobs(
    images: Iterable[ImageLike], boxes: Iterable[ArrayLike]
) -> Iterator[ImageJob[PreparedImage]]:
    """Each image with its own boxes."""
    remaining, mismatch = iter(boxes), "boxes needs one list of boxes for each image"
    for image in images:
        if (own := next(remaining, None)) is None:
            raise InputError(mismatch)
        yield ImageJob.of(image, partial(PreparedImage, given=given_quads(own)))
    if next(remaining, None) is not None:
        raise InputError(mismatch)


def given_lines(batch: Sequence[PreparedImage], read: ReadGiven | None) -> list[tuple[Line, ...]]:
    """For each image, one line for each of its given quadrilaterals."""
    given = [item.given for item in batch if item.given is not None]
    images = (to_host_bytes(item.image) for item in batch)
    regions = [
        TextRegion(i, quad) for i, quads in zip(images, given, strict=True) for quad in quads
    ]
    unread: list[Any] = [(None, None)] * len(regions)
    readings = iter(read(regions) if read else unread)
    return [
        tuple(_line(quad, item.size, *next(readings)) for quad in quads)
        for item, quads in zip(batch, given, strict=True)
    ]


def _line(
    quad: np.ndarray, size: tuple[int, int], reading: Reading | None, text_confidence: float | None
) -> Line:
    """A line of one word. Its confidence is the reader's that it is text, or 1 if unread."""
    ((box, corners),) = whole_pixels(boxes_of(quad), quad[None], np.array([size]))
    if reading is None:
        word = Word("", 1.0, box, corners, ())
    elif box[0] == box[2] or box[1] == box[3]:
        word = Word("", 0.0, box, corners, (), 0.0)
    else:
        boxes = boxes_within(reading.quads, np.array([0, 0, *size[::-1]]))
        characters = characters_of(reading.text, reading.confidence, boxes)
        corners = corners[reading.quarters :] + corners[: reading.quarters]
        sure = sigmoid(reading.text_odds)
        word = Word(reading.text, float(sure), box, corners, characters, text_confidence)
    return Line(box, corners, (word,))
