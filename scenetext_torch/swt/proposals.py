"""Character candidates from stroke widths and thresholds (Pan et al., sections 2.1 and 2.2)."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.containers import TensorTable
from scenetext_torch.ops.regions import Regions
from scenetext_torch.swt.segments import Segments, Shapes
from scenetext_torch.swt.stroke_width import stroke_widths

SHAPE_CUES = 10


@dataclass(frozen=True)
class Outlines(TensorTable):
    """What the host knows of N regions, in the pixels of their pictures."""

    box: Tensor
    """N×4."""
    stroke_width: Tensor
    contrast: Tensor
    """In grey levels: positive where the region is brighter than its surround."""
    cues: Tensor
    """N×10 measures of shape, for the learned unary."""

    @classmethod
    def of(cls, shapes: Shapes, *, pieces: bool) -> Self:
        height, border = shapes.height, shapes.perimeter.clip(1)
        ratios = height, shapes.width / height, shapes.stroke_width / height, border / height
        cues = [
            *np.log([*ratios, border**2 / shapes.area, np.abs(shapes.contrast)]),
            shapes.area / (shapes.width * height),
            shapes.width_spread / shapes.stroke_width,
            shapes.weak_border,
            np.full_like(height, pieces),
        ]
        columns = shapes.box, shapes.stroke_width, shapes.contrast, np.stack(cues, 1)
        return cls(*map(torch.from_numpy, columns))


Chosen = list[tuple[Segments, Outlines]]


@dataclass(frozen=True)
class Proposals:
    """The regions of one picture."""

    regions: Regions
    outlines: Outlines

    @classmethod
    def of(cls, parts: Chosen) -> Self:
        segments, outlines = zip(*parts, strict=True)
        return cls(Segments.join(segments).regions(), Outlines.join(outlines))

    def emptied(self) -> Self:
        nothing = np.zeros(0, int)
        return type(self)(Regions.of(nothing, nothing, 0), self.outlines[torch.from_numpy(nothing)])


@dataclass(frozen=True)
class LocalThreshold:
    """Niblack's, with a floor that keeps flat paper empty."""

    window: int = 31
    deviations: float = 0.3
    least_step: float = 3

    def __call__(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of H×W bytes that are darker, and those that are brighter, than around."""
        window = self.window, self.window
        step = plane - cv2.boxFilter(plane, cv2.CV_32F, window)
        deviation = np.sqrt(cv2.blur(step * step, window).clip(0))
        least = self.least_step + self.deviations * deviation
        return step < -least, step > least


@dataclass(frozen=True)
class Proposer:
    """Each bound keeps 99 in 100 of the well-segmented characters in ICDAR's training set."""

    stroke_views: tuple[int, ...] = (1, 2)
    """The views that the stroke width transform searches; 0 is the finest."""
    brightness_views: tuple[int, ...] = (0, 1, 2)
    chroma_views: tuple[int, ...] = (1,)
    """Those that are thresholded. Chroma finds text that is as bright as its background."""
    brightness: LocalThreshold = LocalThreshold()
    chroma: LocalThreshold = LocalThreshold(41, least_step=2)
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

    def from_view(self, rgb: np.ndarray, view: int, *, coarsest: bool) -> Proposals:
        """Both polarities of an H×W×3 picture. The coarsest of a pyramid has no bound on size."""
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        smooth, highest = self._smooth(grey), np.inf if coarsest else self.highest
        parts: Chosen = []
        if view in self.stroke_views:
            for widths in stroke_widths(smooth, self.longest_ray * (1 + coarsest), self.canny):
                segments = Segments.connected(widths, self.width_ratio)
                parts += self._choose(segments, smooth, widths, highest)
        if view in self.brightness_views:
            for ink in self.brightness(grey):
                parts += self._choose(Segments.connected(ink), smooth, None, highest)
        if view in self.chroma_views:
            parts += self._from_chroma(rgb, smooth, highest)
        return Proposals.of(parts or self._choose(Segments.connected(0 * grey), grey, None, 0))

    def from_text_map(self, rgb: np.ndarray, text: np.ndarray) -> Proposals:
        """The connected components of an H×W boolean map."""
        grey = self._smooth(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        return Proposals.of(self._choose(Segments.connected(text), grey, None, np.inf))

    def _from_chroma(self, rgb: np.ndarray, grey: np.ndarray, highest: float) -> Chosen:
        """The HOG is of brightness, so that gives each one's contrast its sign."""
        parts = []
        for plane in map(self._smooth, cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))[1:]):
            for ink in self.chroma(plane):
                for segments, own in self._choose(Segments.connected(ink), plane, None, highest):
                    sign = torch.from_numpy(segments.measure(grey, None).contrast)
                    parts.append((segments, replace(own, contrast=own.contrast.copysign(sign))))
        return parts

    def _smooth(self, plane: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(plane, (0, 0), self.blur)

    def _choose(
        self, segments: Segments, grey: np.ndarray, widths: np.ndarray | None, highest: float
    ) -> Chosen:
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
            kept = Shapes(*(column[keep] for column in shapes))
            chosen.append((part[keep], Outlines.of(kept, pieces=part is pieces)))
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
