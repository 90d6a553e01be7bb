"""Crops of different sizes at one height, side by side, so that one filter serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.nn import functional

from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.mosaic import Mosaic
from scenetext_torch.ops.resampling import resize

MARGIN = 16
"""Each crop's border repeats this far. No filter may reach further, into its neighbour."""
MOST_STRETCH = 4
"""A crop a few pixels high is widened no more than this, so that work stays linear in pixels."""


@dataclass(frozen=True)
class Strip:
    mosaic: Mosaic

    @classmethod
    def of(cls, crops: Sequence[Tensor], height: int) -> Self:
        """From C×H×W floats."""
        parts = []
        for crop in crops:
            width = max(1, round(crop.shape[2] * min(MOST_STRETCH, height / crop.shape[1])))
            parts.append(functional.pad(resize(crop, height, width), (MARGIN, MARGIN), "replicate"))
        return cls(Mosaic.row(parts))

    @property
    def image(self) -> Tensor:
        """1×C×H×W."""
        return self.mosaic.pixels

    def cut(self, maps: Tensor) -> list[Tensor]:
        """Each crop's part of …×H×W maps of the strip."""
        return [part[..., MARGIN:-MARGIN] for part in self.mosaic.cut(maps)]

    def spread(self, maps: Tensor, sizes: Sequence[tuple[int, int]]) -> ImageBatch:
        """Cuts 1×C×H×W maps of the strip into pictures of the given sizes."""
        parts = zip(self.cut(maps[0]), sizes, strict=True)
        return ImageBatch.of([resize(part, *size) for part, size in parts])


def filtered(image: Tensor, kernels: Tensor) -> Tensor:
    """1×K×H×W: a 1×1×H×W image under K×h×w kernels of odd sides. Its border repeats."""
    rows, columns = (side // 2 for side in kernels.shape[1:])
    padded = functional.pad(image, (columns, columns, rows, rows), "replicate")
    return functional.conv2d(padded, kernels[:, None].to(image))
