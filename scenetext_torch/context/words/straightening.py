"""Pictures of words whose characters do not stand in a straight row, set as if they did."""

from dataclasses import replace

import cv2
import numpy as np

from scenetext_torch.detection.curves import Curve
from scenetext_torch.ops.geometry import boxes_of, quads_of, shift, warp
from scenetext_torch.ops.resampling import warp_smoothly
from scenetext_torch.reader.crops import HEIGHT, RectifiedCrop, inner_quad
from scenetext_torch.reader.reading import Reading, TextRegion

_SURROUNDINGS = 12
"""Pixels around an unrolled word."""


class Unstacked:
    """A column's characters side by side, in case they stand upright as on a hotel's sign."""

    def __init__(self, image: np.ndarray, quads: np.ndarray, direction: complex) -> None:
        boxes = boxes_of(quads)
        self._boxes = boxes = boxes[boxes[:, 1].argsort()]
        self._quarters = 0 if direction.imag > 0 else 2
        cells = boxes.copy()
        cells[:, 1] = np.minimum(boxes[:, 1], boxes[:, 3] - np.median(boxes[:, 3] - boxes[:, 1]))
        pieces = [RectifiedCrop.cut(image, quad).pixels[:, 2:-2] for quad in quads_of(cells)]
        self._ends = np.cumsum([piece.shape[1] for piece in pieces])
        self.region = TextRegion(np.hstack(pieces), inner_quad(self._ends[-1]))

    def in_image(self, reading: Reading) -> Reading:
        """Without letters if it was read turned: the column's own reading covers that."""
        kept = np.array([letter != " " and not reading.quarters for letter in reading.text], bool)
        cell = self._ends[:-1].searchsorted(reading.quads[kept, :, 0].mean(1))
        return replace(
            reading,
            text="" if reading.quarters else reading.text.replace(" ", ""),
            confidence=reading.confidence[kept],
            posterior=reading.posterior[kept],
            quads=quads_of(self._boxes[cell]),
            quarters=self._quarters,
        )


class Unrolled:
    """The band of a curved word."""

    def __init__(self, image: np.ndarray, curve: Curve) -> None:
        self._curve, self._step = curve, 2 * curve.half_height / HEIGHT
        width = max(1, round((curve.stop - curve.start) / self._step))
        columns, rows = (np.arange(side + 2 * _SURROUNDINGS) + 0.5 for side in (width, HEIGHT))
        points = self._in_image(columns, rows[:, None])
        # Shrunk first, since sampling alone would alias.
        scale = min(1, 1 / self._step)
        matrix = np.diag([scale, scale, 1]) @ shift(*-points.min((0, 1)))
        points = warp(points, matrix)
        patch = warp_smoothly(image, matrix, (points.max((0, 1)) + 1).astype(int).tolist())
        places, border = (points - 0.5).astype("f4"), cv2.BORDER_REPLICATE
        pixels = cv2.remap(patch, places, None, cv2.INTER_LINEAR, borderMode=border)
        self.region = TextRegion(pixels, quads_of([0, 0, width, HEIGHT]) + _SURROUNDINGS)

    def in_image(self, reading: Reading) -> Reading:
        return replace(reading, quads=self._in_image(reading.quads[..., 0], reading.quads[..., 1]))

    def _in_image(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        along, across = x - _SURROUNDINGS, y - _SURROUNDINGS - HEIGHT / 2
        return self._curve.at(self._curve.start + along * self._step, across * self._step)
