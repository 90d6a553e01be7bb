"""Images at the scales at which they are searched."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from scenetext_torch.images import resize
from scenetext_torch.regions.pictures import Pictures


@dataclass(frozen=True)
class View:
    """A window of an image, resized."""

    picture: Tensor
    """3×h×w bytes, or floats from 0 to 1."""
    window: tuple[int, int, int, int]
    """Its box in the image."""

    @classmethod
    def of(cls, image: Tensor, scale: float, window: tuple[int, int, int, int] | None = None) -> Self:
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
    windows: tuple[tuple[int, tuple[int, int, int, int]], ...]
    """Each view's image and box, on the host."""

    @classmethod
    def join(cls, views_of_images: Sequence[Sequence[View]], device: torch.device) -> Self:
        views = [(index, view) for index, group in enumerate(views_of_images) for view in group]
        pictures = Pictures.of([view.picture for _, view in views]).to(device)
        rows = [[index, *view.window, *view.picture.shape[:0:-1]] for index, view in views]
        image, low, high, size = torch.tensor(rows, device=device).split([1, 2, 2, 2], 1)
        windows = tuple((index, view.window) for index, view in views)
        return cls(pictures, image[:, 0], low.float(), (high - low) / size, windows)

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
