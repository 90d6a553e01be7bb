"""Rectangles at any angle, on the host. Points are complex numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from scenetext_torch.ops.overlaps import box_overlaps

COMPLEX = np.array([1, 1j])
"""`points @ COMPLEX` makes numbers of …×2 coordinates."""
_IMAGE_STRIDE = 1e7
"""Images lie this far apart in the spatial index."""


def coordinates(points: np.ndarray) -> np.ndarray:
    """…×2, from complex numbers."""
    return np.stack([points.real, points.imag], -1)


def unit(vectors: np.ndarray) -> np.ndarray:
    """1 where a vector has no length."""
    vectors = vectors + (vectors == 0)
    return vectors / np.abs(vectors)


def bounds(corners: np.ndarray) -> np.ndarray:
    """The N×4 upright boxes around N×4 points."""
    # NumPy reduces across long rows much faster than along short ones.
    planes = np.array([corners.real.T, corners.imag.T], order="C")
    return np.concatenate([planes.min(1), planes.max(1)]).T


@dataclass(frozen=True)
class Rectangles:
    corners: np.ndarray
    """N×4, clockwise from the text's top left."""

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(self.corners[index])

    @cached_property
    def along(self) -> np.ndarray:
        return unit(self.corners[:, 1] - self.corners[:, 0])

    @cached_property
    def length(self) -> np.ndarray:
        return np.abs(self.corners[:, 1] - self.corners[:, 0]).clip(1e-3)

    @cached_property
    def height(self) -> np.ndarray:
        return np.abs(self.corners[:, 3] - self.corners[:, 0]).clip(1e-3)

    @cached_property
    def aspect(self) -> np.ndarray:
        return self.length / self.height

    def extended(self, beside: float | np.ndarray, above: float | np.ndarray = 0) -> Self:
        """By this many of their heights at each end, and at the top and the bottom."""
        steps = np.outer(beside, [-1, 1, 1, -1]) + np.outer(above, [-1j, -1j, 1j, 1j])
        return type(self)(self.corners + (self.along * self.height)[:, None] * steps)

    def local_boxes(self, corners: np.ndarray, index: np.ndarray) -> np.ndarray:
        """The boxes of M×4 corners, each from the top left of one rectangle and in its heights."""
        return bounds((corners - self.corners[index, :1]) / (self.along * self.height)[index, None])

    def near_pairs(self, image: np.ndarray) -> np.ndarray:
        """2×E: each pair of one image whose upright boxes overlap, once and in rising order."""
        boxes = bounds(self.corners + _IMAGE_STRIDE * image[:, None])
        first, second, _ = box_overlaps(boxes, boxes)
        return np.stack([first, second])[:, first < second]
