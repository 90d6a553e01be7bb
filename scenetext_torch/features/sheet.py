"""Pictures of any sizes on one sheet, so that a single pass of a network serves them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.features.convolution import padded_size

LONGEST_SIDE = 2560
"""A longer picture should pass alone: a tall one and a wide one would leave a sheet nearly bare."""


@dataclass(frozen=True)
class Sheet:
    """Rows of pictures, the tallest first. Their sides are whole cells, and a cell parts them."""

    pixels: Tensor
    """1×C×H×W."""
    inside: Tensor
    """1×1×H/cell×W/cell: 1 on the pictures, and 0 between them."""
    places: np.ndarray
    """N×4: each picture's top, bottom, left and right, in cells."""

    @classmethod
    def of(cls, pictures: Sequence[Tensor], cell: int) -> Self:
        """From C×H×W tensors."""
        sizes = np.array([picture.shape[1:] for picture in pictures]) // cell
        width = padded_size(max(int(sizes[:, 1].max()), math.isqrt((sizes + 1).prod(1).sum())), 8)
        places = np.zeros((len(sizes), 4), int)
        top, left, below = 0, width, 0
        for index in np.argsort(-sizes[:, 0], kind="stable"):
            rows, columns = sizes[index].tolist()
            if left + columns > width:
                top, left, below = below, 0, below + rows + 1
            places[index] = top, top + rows, left, left + columns
            left += columns + 1

        height, like = padded_size(below - 1, 1, steps=4), pictures[0]
        inside = np.zeros((1, 1, height, width), np.float32)
        pixels = like.new_zeros(1, height * cell, width * cell, len(like)).permute(0, 3, 1, 2)
        sheet = cls(pixels, torch.from_numpy(inside), places)
        for place, picture in zip(sheet.cut(pixels), pictures, strict=True):
            place.copy_(picture)
        for top, bottom, left, right in places:
            inside[..., top:bottom, left:right] = 1
        return cls(pixels, sheet.inside.to(like.device), places)

    def cut(self, maps: Tensor) -> list[Tensor]:
        """Each picture's part of 1×C×h×w maps of the sheet, at any stride."""
        places = (self.places * (maps.shape[2] // self.inside.shape[2])).tolist()
        return [maps[..., top:bottom, left:right] for top, bottom, left, right in places]
