"""Crops of different sizes at one height, side by side, so that one filter serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.images import resize
from scenetext_torch.regions.pictures import Pictures

MARGIN = 16
"""Each crop's border repeats this far. No filter may reach further, into its neighbour."""
MOST_STRETCH = 4
"""A crop a few pixels high is widened no more than this, so that work stays linear in pixels."""


@dataclass(frozen=True)
class Strip:
    image: Tensor
    """1×C×H×W."""
    spans: tuple[tuple[int, int], ...]
    """The first and the past-last column of each crop."""

    @classmethod
    def of(cls, crops: Sequence[Tensor], height: int) -> Self:
        """From C×H×W floats."""
        parts, spans, end = [], [], -MARGIN
        for crop in crops:
            width = max(1, round(crop.shape[2] * min(MOST_STRETCH, height / crop.shape[1])))
            parts.append(functional.pad(resize(crop, height, width), (MARGIN, MARGIN), "replicate"))
            spans.append((end + 2 * MARGIN, end + 2 * MARGIN + width))
            end = spans[-1][1]
        return cls(torch.cat(parts, 2)[None], tuple(spans))

    def spread(self, maps: Tensor, sizes: Sequence[tuple[int, int]]) -> Pictures:
        """Cuts 1×C×H×W maps of the strip into pictures of the given sizes."""
        places = zip(self.spans, sizes, strict=True)
        return Pictures.of([resize(maps[0, ..., a:b], *size) for (a, b), size in places])


def filtered(image: Tensor, kernels: Tensor) -> Tensor:
    """1×K×H×W: a 1×1×H×W image under K×h×w kernels of odd sides. Its border repeats."""
    rows, columns = (side // 2 for side in kernels.shape[1:])
    padded = functional.pad(image, (columns, columns, rows, rows), "replicate")
    return functional.conv2d(padded, kernels[:, None].to(image))
