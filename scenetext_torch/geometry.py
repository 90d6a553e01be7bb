"""Boxes `[left, top, right, bottom]`, right and bottom exclusive, and quadrilaterals."""

import numpy as np
from numpy.typing import ArrayLike


def quads_of(boxes: ArrayLike) -> np.ndarray:
    """…×4 boxes as …×4×2 corners, clockwise from the top left."""
    return np.asarray(boxes, dtype=float)[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def boxes_of(quads: ArrayLike) -> np.ndarray:
    """The N×4 boxes around N quadrilaterals."""
    corners = np.asarray(quads, dtype=float).reshape(-1, 4, 2)
    return np.concatenate([corners.min(1), corners.max(1)], 1)


def warp(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """…×2 points under a 3×3 homography."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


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


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """N×M areas shared by N and M boxes."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    return (high - low).clip(0).prod(-1)


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where there is no whole."""
    return part / np.where(whole > 0, whole, np.inf)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """N×M intersections over unions."""
    common = intersections(first, second)
    return share(common, areas(first)[:, None] + areas(second) - common)


def crop_window(box: ArrayLike, height: int, width: int) -> tuple[slice, slice]:
    """Rows and columns of a word's crop: its box, grown by a tenth of its height, in the image."""
    left, top, right, bottom = np.asarray(box, dtype=float)
    margin = (bottom - top) / 10
    rows = np.rint([top - margin, bottom + margin]).clip(0, height).astype(int).tolist()
    columns = np.rint([left - margin, right + margin]).clip(0, width).astype(int).tolist()
    return slice(*rows), slice(*columns)
