"""Images at the scales at which they are searched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.geometry import Box
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.resampling import resize


@dataclass(frozen=True, eq=False)
class View:
    """A window of an image, resized."""

    picture: Tensor
    """3×h×w bytes, or floats from 0 to 1."""
    window: Box
    """Its box in the image."""
    valid_region: Box
    """The part of the window that it reports on. Where tiles overlap, these parts do not."""
    heights: tuple[float, float] = 0, math.inf
    """It reports the words whose heights, in its own pixels, lie between these."""
    closer: tuple[Box, ...] = ()
    """Where finer views show the words that are too small for it."""

    @classmethod
    def of(cls, image: Tensor, scale: float, window: Box | None = None) -> Self:
        left, top, right, bottom = window = window or (0, 0, image.shape[2], image.shape[1])
        height, width = (max(1, round(side * scale)) for side in (bottom - top, right - left))
        return cls(resize(image[:, top:bottom, left:right], height, width), window, window)

    def shrunk(self, scale: float) -> Self:
        return type(self)(self.of(self.picture, scale).picture, self.window, self.valid_region)

    @property
    def pixels(self) -> int:
        return self.picture[0].numel()

    def in_valid_region(self, centre: np.ndarray, word_height: np.ndarray) -> np.ndarray:
        """Which of N candidates, given in its own pixels, it should report.

        It gives up words that are too large for it. It gives up those that are too small only
        where a finer view shows them.
        """
        low, high = np.reshape(self.window, (2, 2))
        place = (low + centre * (high - low) / self.picture.shape[:0:-1])[:, None]
        boxes = np.array([self.valid_region, *self.closer])
        inside = ((place >= boxes[:, :2]) & (place <= boxes[:, 2:])).all(2)
        small = (word_height < self.heights[0]) & inside[:, 1:].any(1)
        return inside[:, 0] & (word_height <= self.heights[1]) & ~small


@dataclass(frozen=True)
class Views:
    """V views of a batch of images."""

    pictures: ImageBatch
    image: Tensor
    """V: the image that each shows."""
    origin: Tensor
    """V×2: the x and y of its corner in the image."""
    step: Tensor
    """V×2: the width and height of one of its pixels in the image."""
    members: tuple[tuple[int, View], ...]
    """Each view after the index of its image, on the host."""

    @classmethod
    def join(cls, members: Sequence[tuple[int, View]], device: torch.device) -> Self:
        pictures = ImageBatch.of([view.picture for _, view in members]).to(device)
        rows = [[index, *view.window, *view.picture.shape[:0:-1]] for index, view in members]
        image, low, high, size = torch.tensor(rows, device=device).split([1, 2, 2, 2], 1)
        return cls(pictures, image[:, 0], low.float(), (high - low).float() / size, tuple(members))

    def in_valid_region(self, view: Tensor, centre: Tensor, word_height: Tensor) -> Tensor:
        """`View.in_valid_region` for N candidates, which come view after view."""
        table = (
            torch.cat([centre, word_height[:, None], view[:, None]], 1)
            .float()
            .detach()
            .cpu()
            .numpy()
        )
        parts = np.split(table, table[:, 3].searchsorted(range(1, len(self.members))))
        pairs = zip(self.members, parts, strict=True)
        kept = [own.in_valid_region(part[:, :2], part[:, 2]) for (_, own), part in pairs]
        return torch.from_numpy(np.concatenate(kept)).to(view.device)

    @cached_property
    def grey(self) -> ImageBatch:
        return self.pictures.grey()

    def merge(self, maps: ImageBatch, images: int, height: int, width: int) -> Tensor:
        """B×1×H×W: the largest value that any view's one-channel map has at each pixel.

        Views of any further images are left out.
        """
        merged = [maps.pixels.new_zeros(1, height, width)] * images
        for index, (image, view) in enumerate(self.members):
            if image >= images:
                continue
            left, top, right, bottom = view.window
            part = resize(maps[index], bottom - top, right - left)
            part = torch.nn.functional.pad(part, (left, width - right, top, height - bottom))
            merged[image] = torch.maximum(merged[image], part)
        return torch.stack(merged)
