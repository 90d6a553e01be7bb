"""Areas and overlaps of boxes `[left, top, right, bottom]`, on the host.

They agree with `torchvision.ops`, whose import takes about as long as a whole short call.
"""

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def paired_intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The areas shared by two arrays of …×4 boxes, which broadcast."""
    low = np.maximum(first[..., :2], second[..., :2])
    return (np.minimum(first[..., 2:], second[..., 2:]) - low).clip(0).prod(-1)


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """N×M areas shared by N and M boxes."""
    return paired_intersections(first[:, None], second)


def share[Areas: (np.ndarray, Tensor)](part: Areas, whole: Areas) -> Areas:
    """`part / whole`, and 0 where there is no whole."""
    return part * (whole > 0) / (whole + (whole == 0))


def iou[Areas: (np.ndarray, Tensor)](common: Areas, first: Areas, second: Areas) -> Areas:
    """Intersection over union of any two shapes, from the area that they share and their own."""
    return share(common, first + second - common)


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """N×M."""
    return iou(intersections(first, second), areas(first)[:, None], areas(second))


def crop_window(box: ArrayLike, height: int, width: int) -> tuple[slice, slice]:
    """Rows and columns of a word's crop: its box, grown by a tenth of its height, in the image."""
    left, top, right, bottom = np.asarray(box, dtype=float)
    margin = (bottom - top) / 10
    rows = np.rint([top - margin, bottom + margin]).clip(0, height).astype(int).tolist()
    columns = np.rint([left - margin, right + margin]).clip(0, width).astype(int).tolist()
    return slice(*rows), slice(*columns)
