"""Stroke masks of whole images, from the crops of their words."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from scenetext_torch.detection.pool import PreparedImage
from scenetext_torch.ops.boxes import crop_window
from scenetext_torch.ops.geometry import sides
from scenetext_torch.results import Line

ExtractStrokes = Callable[[Iterable[Tensor]], list[np.ndarray]]
"""From 3×H×W crops to H×W booleans, as an extractor's `extract` is."""


def stroke_masks(
    extract: ExtractStrokes, batch: Sequence[PreparedImage], lines: Sequence[Sequence[Line]]
) -> list[np.ndarray]:
    """Each image's mask. The crops of all their words are segmented together."""
    masks = [np.zeros(item.size, bool) for item in batch]
    words = [
        (index, word.quad, window)
        for index, own in enumerate(lines)
        for line in own
        for word in line.words
        if masks[index][window := crop_window(word.box, *batch[index].size)].size
    ]
    crops = extract(batch[index].image[:, *window] for index, _, window in words)
    for (index, quad, window), strokes in zip(words, crops, strict=True):
        # The upright crop of a tilted word shows much that is not the word.
        masks[index][window] |= strokes & _near_quad(quad, window)
    return masks


def _near_quad(quad: ArrayLike, window: tuple[slice, slice]) -> np.ndarray:
    """Which pixels of a window lie in a quadrilateral, or within a fifth of its height."""
    rows, columns = window
    corners = np.asarray(quad, float) - (columns.start, rows.start)
    inside = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
    points = [np.rint(corners).astype(np.int32)]
    cv2.fillPoly(inside, points, (1,))
    cv2.polylines(inside, points, True, (1,), 1 + round(min(sides(corners)) / 2.5))
    return inside.view(bool)
