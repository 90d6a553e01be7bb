"""Words cut out of their images, set upright, and laid side by side for the reader."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from scenetext_torch.features.convolution import padded_size
from scenetext_torch.geometry import quads_of, sides
from scenetext_torch.images import warp_smoothly

HEIGHT = 32
COLUMN = 4
"""Pixels in one column of the reader's features. A word is a whole number of columns wide."""
_GAP = 2
"""Blank columns between two words: as far as any one layer of the reader reaches."""
_ABOVE, _BESIDE = 3, 4
"""Pixels of the surroundings that a crop shows."""
_WIDEST = 4096


def inner_quad(width: int) -> np.ndarray:
    """Where the word lies in a crop of this width."""
    return quads_of([_BESIDE, _ABOVE, width - _BESIDE, HEIGHT - _ABOVE])


@dataclass(frozen=True)
class UprightWord:
    pixels: np.ndarray
    """32×W×3 bytes."""
    matrix: np.ndarray
    """The homography from the image to these pixels."""

    @classmethod
    def cut(cls, image: np.ndarray, quad: np.ndarray, widening: float = 1) -> "UprightWord":
        """From H×W×3 bytes. The quadrilateral runs clockwise from the text's top left."""
        length, height = sides(quad)
        width = min(widening * length / height * (HEIGHT - 2 * _ABOVE) + 2 * _BESIDE, _WIDEST)
        width = COLUMN * max(3, round(width / COLUMN))
        inner = inner_quad(width)
        # Small numbers keep their digits in the single precision that OpenCV asks for.
        origin = quad.min(0)
        matrix = cv2.getPerspectiveTransform((quad - origin).astype("f4"), inner.astype("f4"))
        matrix[:, 2] -= matrix[:, :2] @ origin
        return cls(warp_smoothly(image, matrix, (width, HEIGHT)), matrix)

    @property
    def columns(self) -> int:
        return self.pixels.shape[1] // COLUMN


@dataclass(frozen=True)
class WordStrip:
    """N words in one picture, so that none is padded to the longest."""

    pixels: Tensor
    """1×3×32×4C. Each word has mean 0 and a spread of about 1, and the gaps are 0."""
    word: Tensor
    """C: each column's word, and N in the gaps."""
    count: int

    @classmethod
    def of(cls, words: Sequence[UprightWord]) -> "WordStrip":
        starts = np.cumsum([0, *(word.columns + _GAP for word in words)])
        columns = padded_size(int(starts[-1]), 32, steps=8)
        pixels = np.zeros((HEIGHT, columns * COLUMN, 3), np.float32)
        owner = np.full(columns, len(words))
        for index, (word, start) in enumerate(zip(words, starts, strict=False)):
            mean, spread = (value[:, 0] for value in cv2.meanStdDev(word.pixels))
            gain = np.eye(3, 4) - np.outer(mean, [0, 0, 0, 1])
            plain = cv2.transform(word.pixels.astype("f4"), gain / (spread.mean() + 3))
            pixels[:, start * COLUMN :][:, : plain.shape[1]] = plain
            owner[start : start + word.columns] = index
        picture = torch.from_numpy(pixels)[None].permute(0, 3, 1, 2)
        return cls(picture, torch.from_numpy(owner), len(words))
