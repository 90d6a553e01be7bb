"""A batch of pictures of different sizes, without padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor

LUMA = (0.299, 0.587, 0.114)
_CACHED_PIXELS = 65_536
"""As floats, about this many stay in a processor's cache."""


@dataclass(frozen=True)
class ImageBatch:
    pixels: Tensor
    """P×C: every picture's rows, end to end."""
    sizes: tuple[tuple[int, int], ...]
    """Each picture's height and width."""

    @classmethod
    def of(cls, images: Sequence[Tensor]) -> Self:
        """From C×H×W tensors."""
        rows = [image.permute(1, 2, 0).flatten(0, 1) for image in images]
        return cls(torch.cat(rows), tuple((image.shape[1], image.shape[2]) for image in images))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> Tensor:
        """One picture, as a C×H×W view."""
        rows = self.pixels[self.starts[index] : self.starts[index + 1]]
        return rows.unflatten(0, self.sizes[index]).permute(2, 0, 1)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def starts(self) -> list[int]:
        """The index of each picture's first pixel, then the count of all pixels."""
        return [0, *accumulate(height * width for height, width in self.sizes)]

    def grey(self) -> Self:
        """The brightness of RGB pictures, from 0 to 1."""
        if self.pixels.is_floating_point():
            return type(self)((self.pixels.new_tensor([LUMA]) @ self.pixels.T).T, self.sizes)
        weights = self.pixels.new_tensor(LUMA, dtype=torch.float32) / 255
        parts = self.pixels.split(_CACHED_PIXELS) if self.pixels.is_cpu else [self.pixels]
        return type(self)(torch.cat([own.float() @ weights for own in parts])[:, None], self.sizes)

    def to(self, device: torch.device) -> Self:
        """With their gradient."""
        return type(self)(self.pixels.to(device), self.sizes)
