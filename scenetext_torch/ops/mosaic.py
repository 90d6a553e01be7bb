"""Images of any sizes on one canvas, so that a single pass of a filter or network serves all."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.batching import padded_size


@dataclass(frozen=True)
class Mosaic:
    """N images whose sides are whole cells. The canvas is 0 between them."""

    pixels: Tensor
    """1×C×H×W, with the channels last in memory."""
    places: np.ndarray
    """N×4: each image's top, bottom, left and right, in cells."""
    cell: int
    """The side of a cell, in pixels."""

    @classmethod
    def row(cls, images: Sequence[Tensor], cell: int = 1, gap: int = 0, width: int = 0) -> Self:
        """C×H×W images side by side, on a canvas of at least `width` cells."""
        width = max(width, sum(image.shape[2] // cell + gap for image in images))
        return cls._packed(images, range(len(images)), cell, gap, width)

    @classmethod
    def shelves(cls, images: Sequence[Tensor], cell: int = 1, gap: int = 0) -> Self:
        """C×H×W images in rows, the tallest first, on a canvas of one of a few sizes."""
        sizes = np.array([image.shape[1:] for image in images]) // cell
        width = max(int(sizes[:, 1].max()), math.isqrt((sizes + gap).prod(1).sum()))
        order = np.argsort(-sizes[:, 0], kind="stable").tolist()
        return cls._packed(images, order, cell, gap, padded_size(width, 8))

    @classmethod
    def _packed(
        cls, images: Sequence[Tensor], order: Iterable[int], cell: int, gap: int, width: int
    ) -> Self:
        places = np.zeros((len(images), 4), int)
        top = left = 0
        for index in order:
            rows, columns = (side // cell for side in images[index].shape[1:])
            if left + columns > width:
                top, left = int(places[:, 1].max()) + gap, 0
            places[index] = top, top + rows, left, left + columns
            left += columns + gap
        bottom, like = int(places[:, 1].max()), images[0]
        height = padded_size(bottom, 1, steps=4) if top else bottom
        pixels = like.new_zeros(1, height * cell, width * cell, len(like)).permute(0, 3, 1, 2)
        for image, (top, bottom, left, right) in zip(images, (places * cell).tolist(), strict=True):
            pixels[0, :, top:bottom, left:right] = image
        return cls(pixels, places, cell)

    def owners(self) -> Tensor:
        """h×w, on the host: the image that each cell lies in, and N between them."""
        owner = np.full(np.array(self.pixels.shape[2:]) // self.cell, len(self.places))
        for index, (top, bottom, left, right) in enumerate(self.places.tolist()):
            owner[top:bottom, left:right] = index
        return torch.from_numpy(owner)

    def cut(self, maps: Tensor, border: int = 0) -> list[Tensor]:
        """Each image's part of …×h×w maps of the canvas, at any stride, less a border."""
        places = self.places * (self.cell * maps.shape[-1] // self.pixels.shape[-1])
        inner = (places + border * np.array([1, -1, 1, -1])).tolist()
        return [maps[..., top:bottom, left:right] for top, bottom, left, right in inner]
