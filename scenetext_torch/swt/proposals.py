"""Character candidates from the stroke width transform (Pan et al., sections 2.1 and 2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.containers import TensorTable
from scenetext_torch.ops.regions import Regions
from scenetext_torch.swt.segments import Segments, Shapes
from scenetext_torch.swt.stroke_width import stroke_widths


@dataclass(frozen=True)
class Outlines(TensorTable):
    """What the host knows of N regions, in the pixels of their pictures."""

    box: Tensor
    """N×4."""
    stroke_width: Tensor
    contrast: Tensor
    """In grey levels: positive where the region is brighter than its surround."""


@dataclass(frozen=True)
class Proposals:
    """The regions of one picture."""

    regions: Regions
    outlines: Outlines

    @classmethod
    def of(cls, parts: Sequence[tuple[Segments, Shapes]]) -> Self:
        columns = ((shapes.box, shapes.stroke_width, shapes.contrast) for _, shapes in parts)
        outlines = Outlines.join([Outlines(*map(torch.from_numpy, part)) for part in columns])
        return cls(Segments.join([segments for segments, _ in parts]).regions(), outlines)

    def emptied(self) -> Self:
        nothing = np.zeros(0, int)
        return type(self)(Regions.of(nothing, nothing, 0), self.outlines[torch.from_numpy(nothing)])


@dataclass(frozen=True)
class Proposer:
    """Each bound keeps 99 in 100 of the well-segmented characters in ICDAR's training set."""

    canny: tuple[float, float] = (20, 50)
    blur: float = 0.8
    longest_ray: int = 24
    width_ratio: float = 5.0
    """Neighbouring pixels whose stroke widths differ by more lie in different segments."""
    lowest: int = 9
    highest: int = 160
    widest: float = 1.9
    """Width over height."""
    thickest: float = 0.5
    """Stroke width over height."""
    least_contrast: float = 4
    weakest_border: float = 0.55
    """Both as in `Shapes`."""
    most_spread: float = 0.6
    """The stroke width's deviation over its mean."""
    thickest_cut: float = 0.45
    """The length of stroke that a split may cut through, over the height."""
    letter_aspect: float = 0.7
    """A segment is split into as many pieces of this aspect ratio as it can hold."""

    def from_strokes(self, rgb: np.ndarray, *, coarsest: bool) -> Proposals:
        """Both polarities of an H×W×3 picture. The coarsest of a pyramid has no bound on size."""
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        longest = self.longest_ray * (2 if coarsest else 1)
        planes, smooth = stroke_widths(grey, longest, self.canny, self.blur)
        highest = np.inf if coarsest else self.highest
        parts = []
        for widths in planes:
            segments = Segments.connected(widths, self.width_ratio)
            parts += self._choose(segments, smooth, widths, highest)
        return Proposals.of(parts)

    def from_text_map(self, rgb: np.ndarray, text: np.ndarray) -> Proposals:
        """The connected components of an H×W boolean map."""
        grey = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (0, 0), self.blur)
        return Proposals.of(self._choose(Segments.connected(text), grey, None, np.inf))

    def _choose(
        self, segments: Segments, grey: np.ndarray, widths: np.ndarray | None, highest: float
    ) -> list[tuple[Segments, Shapes]]:
        """The segments and their pieces that could be characters."""
        segments = segments[segments.areas >= 2 * self.lowest]
        whole = segments.measure(grey, widths)
        aspect = whole.width / whole.height
        splittable = (aspect < 15) & (whole.height >= self.lowest)
        counts = np.rint(aspect / self.letter_aspect) * splittable
        pieces = segments.split(counts, grey.shape[1], self.thickest_cut * whole.height)
        chosen = []
        for part, shapes in ((segments, whole), (pieces, pieces.measure(grey, widths))):
            keep = self._plausible(shapes) & (shapes.height <= highest)
            chosen.append((part[keep], Shapes(*(column[keep] for column in shapes))))
        return chosen

    def _plausible(self, shapes: Shapes) -> np.ndarray:
        return (
            (shapes.height >= self.lowest)
            & (shapes.width <= self.widest * shapes.height)
            & (shapes.stroke_width <= self.thickest * shapes.height)
            & (shapes.width_spread <= self.most_spread * shapes.stroke_width)
            & (np.abs(shapes.contrast) >= self.least_contrast)
            & (shapes.weak_border <= self.weakest_border)
        )
