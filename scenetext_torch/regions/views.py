"""Images at the scales at which they are searched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from scenetext_torch.images import resize
from scenetext_torch.regions.pictures import Pictures


@dataclass(frozen=True, eq=False)
class View:
    """A window of an image, resized."""

    picture: Tensor
    """3×h×w bytes, or floats from 0 to 1."""
    window: tuple[int, int, int, int]
    """Its box in the image."""
    heights: tuple[float, float] = 0, math.inf
    """It is in charge of the words whose heights, in its own pixels, lie between these."""

    @classmethod
    def of(
        cls, image: Tensor, scale: float, window: tuple[int, int, int, int] | None = None
    ) -> Self:
        left, top, right, bottom = window = window or (0, 0, image.shape[2], image.shape[1])
        height, width = (max(1, round(side * scale)) for side in (bottom - top, right - left))
        return cls(resize(image[:, top:bottom, left:right], height, width), window)

    def shrunk(self, scale: float) -> Self:
        return type(self)(self.of(self.picture, scale).picture, self.window)


@dataclass(frozen=True)
class Views:
    """V views of a batch of images."""

    pictures: Pictures
    image: Tensor
    """V: the image that each shows."""
    origin: Tensor
    """V×2: the x and y of its corner in the image."""
    step: Tensor
    """V×2: the width and height of one of its pixels in the image."""
    heights: Tensor
    """V×2, as in `View`."""
    windows: tuple[tuple[int, tuple[int, int, int, int]], ...]
    """Each view's image and box, on the host."""

    @classmethod
    def join(cls, views_of_images: Sequence[Sequence[View]], device: torch.device) -> Self:
        views = [(index, view) for index, group in enumerate(views_of_images) for view in group]
        pictures = Pictures.of([view.picture for _, view in views]).to(device)
        rows = [[index, *view.window, *view.picture.shape[:0:-1]] for index, view in views]
        image, low, high, size = torch.tensor(rows, device=device).split([1, 2, 2, 2], 1)
        heights = torch.tensor([view.heights for _, view in views], device=device)
        windows = tuple((index, view.window) for index, view in views)
        return cls(pictures, image[:, 0], low.float(), (high - low) / size, heights, windows)

    def in_charge(self, view: Tensor, centre: Tensor, word_height: Tensor) -> Tensor:
        """Which of N candidates, given in their views' pixels, those views should report.

        A view gives up words that are too large for it. It gives up those that are too small
        only where a finer view shows them.
        """
        scale = self.step[:, 0]
        place = (self.origin[view] + centre * self.step[view])[:, None]
        corners = (
            self.origin,
            self.origin + self.step * self.step.new_tensor(self.pictures.sizes).flip(1),
        )
        shows = ((place >= corners[0]) & (place <= corners[1])).all(2)
        finer = shows & (self.image == self.image[view, None]) & (scale < 0.9 * scale[view, None])
        lowest, highest = self.heights[view].unbind(1)
        return (word_height <= highest) & ((word_height >= lowest) | ~finer.any(1))

    @cached_property
    def grey(self) -> Pictures:
        return self.pictures.grey()

    def merge(self, maps: Pictures, images: int, height: int, width: int) -> Tensor:
        """B×1×H×W: the largest value that any view's one-channel map has at each pixel."""
        merged = [maps.pixels.new_zeros(1, height, width)] * images
        for index, (image, (left, top, right, bottom)) in enumerate(self.windows):
            part = resize(maps[index], bottom - top, right - left)
            part = torch.nn.functional.pad(part, (left, width - right, top, height - bottom))
            merged[image] = torch.maximum(merged[image], part)
        return torch.stack(merged)
