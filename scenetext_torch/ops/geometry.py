"""Boxes (`[left, top, right, bottom]`, the last two exclusive), quadrilaterals and homographies."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

Box = tuple[int, int, int, int]
Quad = tuple[tuple[int, int], ...]
"""Four corners, clockwise from the text's top left."""
_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])


def quads_of(boxes: ArrayLike) -> np.ndarray:
    """…×4 boxes as …×4×2 corners, clockwise from the top left."""
    return np.asarray(boxes, dtype=float).take(_CORNERS, -1)


def boxes_of(quads: ArrayLike) -> np.ndarray:
    """The N×4 boxes around N quadrilaterals."""
    corners = np.asarray(quads, dtype=float).reshape(-1, 4, 2)
    return np.concatenate([corners.min(1), corners.max(1)], 1)


def sides(quad: np.ndarray) -> tuple[float, float]:
    """A quadrilateral's mean length along its first side, and its height across that."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = quad.tolist()
    x, y, across, down = x1 - x0 + x2 - x3, y1 - y0 + y2 - y3, x3 - x0 + x2 - x1, y3 - y0 + y2 - y1
    length = max(math.hypot(x, y) / 2, 1e-3)
    return length, max(abs(x * down - y * across) / 4 / length, 1e-3)


def warp(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """…×2 points under a 3×3 homography."""
    projected = points @ matrix[:, :2].T + matrix[:, 2]
    return projected[..., :2] / projected[..., 2:]


def shift(x: float, y: float) -> np.ndarray:
    """The homography that moves points by x and y."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], dtype=float)


def turn(angle: float, scale: float = 1) -> np.ndarray:
    """The homography that turns points clockwise about the origin, in radians, and scales them."""
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def on_pixel_centres(matrix: np.ndarray) -> np.ndarray:
    """The same homography for OpenCV, whose integer points are pixels' centres, not corners."""
    return shift(-0.5, -0.5) @ matrix @ shift(0.5, 0.5)


def clockwise(quad: np.ndarray) -> np.ndarray:
    """The same corners, running clockwise from the same first one."""
    (x1, y1), (x2, y2) = quad[2] - quad[0], quad[3] - quad[1]
    return quad if x1 * y2 >= x2 * y1 else quad[[0, 3, 2, 1]]


def rectangle_around(points: np.ndarray, least: float = 0) -> np.ndarray:
    """The smallest with sides of at least `least`, clockwise from the corner by the first point."""
    centre, (width, height), angle = cv2.minAreaRect(points.astype("f4"))
    corners = clockwise(cv2.boxPoints((centre, (max(width, least), max(height, least)), angle)))
    return np.roll(corners, -np.linalg.norm(corners - points[0], axis=1).argmin(), 0).astype(float)
