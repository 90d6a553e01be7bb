"""Segments of one picture on the host: measuring, splitting and choosing among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from scenetext_torch.ops.compiled import compiled
from scenetext_torch.ops.regions import Regions

# Twice the area over the length of the border, which pixel steps overstate by 4/π.
_RIBBON = 8 / np.pi


class Shapes(NamedTuple):
    """Measurements of N segments, in pixels and grey levels."""

    box: np.ndarray
    """N×4."""
    area: np.ndarray
    perimeter: np.ndarray
    stroke_width: np.ndarray
    width_spread: np.ndarray
    """The standard deviation of the stroke width."""
    contrast: np.ndarray
    """The mean step in grey across the border: positive where the segment is the brighter."""
    weak_border: np.ndarray
    """The share of the border whose step is under half of the mean."""

    @property
    def width(self) -> np.ndarray:
        return self.box[:, 2] - self.box[:, 0]

    @property
    def height(self) -> np.ndarray:
        return self.box[:, 3] - self.box[:, 1]


@dataclass(frozen=True)
class Segments:
    """Segment k has the flat pixel indices `pixels[bounds[k] : bounds[k + 1]]`."""

    pixels: np.ndarray
    bounds: np.ndarray

    @classmethod
    def connected(cls, values: np.ndarray, ratio: float = np.inf) -> Self:
        """Four-connected runs of positive H×W values, where neighbours are within `ratio`."""
        return cls(*_connect(values.astype(np.float32, copy=False), ratio))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        areas = np.concatenate([[0], *(part.areas for part in parts)])
        return cls(np.concatenate([part.pixels for part in parts]), areas.cumsum())

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, keep: np.ndarray) -> Self:
        """The segments where a boolean mask is true."""
        return type(self)(self.pixels[keep.repeat(self.areas)], np.r_[0, self.areas[keep].cumsum()])

    @property
    def areas(self) -> np.ndarray:
        return np.diff(self.bounds)

    def regions(self) -> Regions:
        return Regions.of(self.pixels, np.arange(len(self)).repeat(self.areas), len(self))

    def measure(self, grey: np.ndarray, widths: np.ndarray | None) -> Shapes:
        """With no H×W map of stroke widths, a segment's is that of a ribbon of its area."""
        known = np.zeros(grey.shape, np.float32) if widths is None else widths
        table = _measure(self.pixels, self.bounds, grey, known)
        if widths is None:
            table[:, 6] = _RIBBON * table[:, 4] / table[:, 5].clip(1)
        return Shapes(table[:, :4], *table[:, 4:].T)

    def split(self, pieces: np.ndarray, width: int, thickest: np.ndarray) -> Self:
        """Cuts each segment into as many `pieces`, side by side, where it is thinnest.

        A segment with fewer than two pieces gives none. No cut crosses over `thickest` pixels.
        """
        return type(self)(*_split(self.pixels, self.bounds, pieces.astype(int), width, thickest))


@compiled
def _connect(values: np.ndarray, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    width = values.shape[1]
    flat = values.reshape(-1)
    free = flat > 0
    pixels = np.empty(flat.size, np.int32)
    bounds = [0]
    tail = 0
    for seed in range(flat.size):
        if not free[seed]:
            continue
        head = tail
        pixels[tail], free[seed] = seed, False
        tail += 1
        while head < tail:
            pixel = np.int64(pixels[head])
            head += 1
            x, own = np.uint32(pixel) % np.uint32(width), flat[pixel]
            for other in (pixel - (x > 0), pixel + (x < width - 1), pixel - width, pixel + width):
                if not (0 <= other < flat.size and free[other]):
                    continue
                if own <= flat[other] * ratio and flat[other] <= own * ratio:
                    pixels[tail], free[other] = other, False
                    tail += 1
        bounds.append(tail)
    return pixels[:tail], np.array(bounds)


@compiled
def _measure(
    pixels: np.ndarray, bounds: np.ndarray, grey: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    height, width = grey.shape
    table = np.zeros((len(bounds) - 1, 10), np.float32)
    owner = np.full(grey.size, -1, np.int32)
    steps = np.empty(4 * grey.size, np.int16)
    for segment in range(len(table)):
        members = pixels[bounds[segment] : bounds[segment + 1]]
        for pixel in members:
            owner[pixel] = segment
        left, top, right, bottom, border = width, height, 0, 0, 0
        total = squares = contrast = 0.0
        for pixel in members:
            y = int(np.int64(np.uint32(pixel) // np.uint32(width)))
            x = pixel - y * width
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
            total += widths[y, x]
            squares += widths[y, x] ** 2
            for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                u, v = x + dx, y + dy
                if 0 <= u < width and 0 <= v < height and owner[v * width + u] != segment:
                    # The blurred edge is wider than a pixel, so step from one further in.
                    inner = grey[min(max(y - dy, 0), height - 1), min(max(x - dx, 0), width - 1)]
                    steps[border] = (
                        np.int16(inner) + np.int16(grey[y, x]) - 2 * np.int16(grey[v, u])
                    )
                    contrast += steps[border]
                    border += 1
        contrast /= max(border, 1)
        weak = 0
        for step in steps[:border]:
            weak += 2 * step * contrast < contrast * contrast
        mean = total / len(members)
        spread = np.sqrt(max(0.0, squares / len(members) - mean * mean))
        table[segment, :6] = left, top, right + 1, bottom + 1, len(members), border
        table[segment, 6:] = mean, spread, contrast / 2, weak / max(border, 1)
    return table


@compiled
def _split(
    pixels: np.ndarray, bounds: np.ndarray, pieces: np.ndarray, width: int, thickest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    out = np.empty_like(pixels)
    ends = [0]
    for segment in np.flatnonzero(pieces > 1):
        members = pixels[bounds[segment] : bounds[segment + 1]]
        columns = members % width
        columns -= columns.min()
        ink = np.bincount(columns)
        pitch = len(ink) / pieces[segment]
        cuts = [0]
        for piece in range(1, pieces[segment]):
            low, high = int((piece - 0.4) * pitch) + 1, int((piece + 0.4) * pitch) + 1
            cost = ink[low:high] + np.abs(np.arange(low, high) - piece * pitch) / pitch
            if high > low and cost.min() <= thickest[segment]:
                cuts.append(low + int(cost.argmin()))
        if len(cuts) == 1:
            continue
        cuts.append(len(ink))
        # A counting sort by column leaves each piece's pixels together.
        slots = ends[-1] + np.concatenate((np.zeros(1, ink.dtype), ink.cumsum()))
        for cut in cuts[1:]:
            if slots[cut] > ends[-1]:
                ends.append(slots[cut])
        for member in range(len(members)):
            out[slots[columns[member]]] = members[member]
            slots[columns[member]] += 1
    return out[: ends[-1]], np.array(ends)
