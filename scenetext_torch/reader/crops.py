"""Words cut out of their images, set upright, and laid side by side for the reader."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.batching import padded_size
from scenetext_torch.ops.geometry import quads_of, sides
from scenetext_torch.ops.mosaic import Mosaic
from scenetext_torch.ops.resampling import warp_smoothly

HEIGHT = 32
COLUMN = 4
"""Pixels in one column of the reader's features. A word is a whole number of columns wide."""
GAP = 2
"""Blank columns between two words: as far as any one layer of the reader reaches."""
FLAT_SPREAD = 3
"""Grey levels added to a crop's spread, so that a flat crop's noise is not blown up."""
_ABOVE, _BESIDE = 3, 4
"""Pixels of the surroundings that a crop shows."""
_WIDEST = 32_000
"""About 2,000 characters, and as wide as OpenCV warps."""


def inner_quad(width: int) -> np.ndarray:
    """Where the word lies in a crop of this width."""
    return quads_of([_BESIDE, _ABOVE, width - _BESIDE, HEIGHT - _ABOVE])


def crop_width(quad: np.ndarray, widening: float) -> int:
    length, height = sides(quad)
    width = min(widening * length / height * (HEIGHT - 2 * _ABOVE) + 2 * _BESIDE, _WIDEST)
    return COLUMN * max(3, round(width / COLUMN))


def crop_transform(quad: np.ndarray, widening: float) -> tuple[np.ndarray, int]:
    """The homography from an image to the crop of a quadrilateral, and that crop's width."""
    width = crop_width(quad, widening)
    # Small numbers keep their digits in the single precision that OpenCV asks for.
    origin = quad.min(0)
    matrix = cv2.getPerspectiveTransform(
        (quad - origin).astype("f4"), inner_quad(width).astype("f4")
    )
    matrix[:, 2] -= matrix[:, :2] @ origin
    return matrix, width


@dataclass(frozen=True)
class RectifiedCrop:
    pixels: np.ndarray
    """32×W×3 bytes."""
    matrix: np.ndarray
    """The homography from the image to these pixels."""

    @classmethod
    def cut(cls, image: np.ndarray, quad: np.ndarray, widening: float = 1) -> "RectifiedCrop":
        """From H×W×3 bytes. The quadrilateral runs clockwise from the text's top left."""
        matrix, width = crop_transform(quad, widening)
        return cls(warp_smoothly(image, matrix, (width, HEIGHT)), matrix)

    @property
    def columns(self) -> int:
        return self.pixels.shape[1] // COLUMN


@dataclass(frozen=True)
class CropBatch:
    """N words in one picture, so that none is padded to the longest."""

    pixels: Tensor
    """1×3×32×4C. Each word has mean 0 and a spread of about 1, and the gaps are 0."""
    word: Tensor
    """C: each column's word, and N in the gaps."""
    count: int

    @classmethod
    def of(cls, words: Sequence[RectifiedCrop], columns: int | None = None) -> "CropBatch":
        """Unless `columns` gives the batch's width, it is rounded up to one of a few."""
        columns = columns or padded_size(sum(word.columns + GAP for word in words), 32, steps=8)
        mosaic = Mosaic.row([_normalised(word.pixels) for word in words], COLUMN, GAP, columns)
        return cls(mosaic.pixels, mosaic.owners()[0], len(words))


def _normalised(pixels: np.ndarray) -> Tensor:
    mean, spread = (value[:, 0] for value in cv2.meanStdDev(pixels))
    gain = (np.eye(3, 4) - np.outer(mean, [0, 0, 0, 1])) / (spread.mean() + FLAT_SPREAD)
    return torch.from_numpy(cv2.transform(pixels.astype("f4"), gain)).permute(2, 0, 1)
