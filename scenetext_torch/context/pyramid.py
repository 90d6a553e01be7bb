"""At which scales the context network looks at an image, and where it looks again."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, product

import cv2
import numpy as np
from torch import Tensor

from scenetext_torch.ops.geometry import Box
from scenetext_torch.ops.views import View

LOW_WORD = 16.0
"""A second look reports the words up to this height in the main view."""
# Heights in a view's own pixels. The ranges overlap, and the CRF chooses where they do.
_LOWEST_MAIN, _LOWEST_FURTHER, _LOWEST_COARSE, _HIGHEST = 9.0, 7.0, 22.0, 140.0
_COARSER = 0.3
_COARSEST_SIDE = 170
"""The network knows words up to about this height, so a view no wider than this is the last."""
_FLAT_SHARE = 0.6
_LEAST_SMALL = 6
"""Cells of the small-text heatmap, for a second look."""
_SMALLEST_SHARE = 0.3
"""Of the small text. A few cells' heights are often wrong."""
_LEAST_ZOOM, _MOST_SCALE = 1.2, 3.0
_MOST_PIXELS = 2_500_000
_OVERLAP = 112


@dataclass(frozen=True)
class Pyramid:
    pixels: int = 512 * 384
    """Of the main view, unless that would more than double the image or go below `least`."""
    least: float = 0.44
    least_flat: float = 0.7
    """For screenshots and pages, so that the network still marks text of 8 pixels as small."""
    second_look: bool = True
    small_text_logit: float = -1.5
    """Over this, text gets a second look. It is low, because a needless look costs only time."""
    zoom: float = 2.5
    """Of the second look over the main view, at most."""
    closer_pixels: float = 300_000
    """A larger second look comes only as close as its small text needs."""
    further_passes: tuple[float, ...] = (0.45,)
    """Each looks at the image again at this share of the scale, for rival words."""

    def main_scale(self, image: Tensor) -> float:
        height, width = image.shape[1:]
        rows = image[1, :: max(1, height // 32)]
        # A camera leaves few neighbours exactly equal.
        flat = (rows[:, 1:] == rows[:, :-1]).sum() > _FLAT_SHARE * rows.numel()
        least = self.least_flat if flat else self.least
        return max(least, min(2, (self.pixels / (height * width)) ** 0.5))

    def pyramid(self, image: Tensor, scale: float, *, tiled: bool, first: bool) -> tuple[View, ...]:
        """The main view, then coarser ones for text that is too large for it.

        Only the `first` pass takes second looks. The others leave small text to it.
        """
        whole = 0, 0, image.shape[2], image.shape[1]
        views: list[View] = []
        level: list[View] = []
        while True:
            if len(level) == 1:
                level = [level[0].shrunk(_COARSER)]
            else:
                level = _tiles(image, scale, whole, whole) if tiled else [View.of(image, scale)]
            last = min(image.shape[1:]) * scale <= _COARSEST_SIDE
            lowest = _LOWEST_COARSE if views else _LOWEST_MAIN if first else _LOWEST_FURTHER
            closer = () if lowest == _LOWEST_MAIN else (whole,)
            heights = lowest, math.inf if last else _HIGHEST
            views += [replace(view, heights=heights, closer=closer) for view in level]
            if last:
                return tuple(views)
            scale *= _COARSER

    def closer(
        self, image: Tensor, main: View, small: np.ndarray, kernel: np.ndarray, heights: np.ndarray
    ) -> list[View]:
        """Finer views around the low words of a main view that hold `small` text.

        The maps may be padded. The words' `heights` have stride 4, and the masks stride 2.
        """
        cells = tuple(slice((side + 1) // 2) for side in main.picture.shape[1:])
        small = small[cells]
        if not self.second_look or small.sum() < _LEAST_SMALL:
            return []
        heights = heights.repeat(2, 0).repeat(2, 1)[cells]
        wanted = small | kernel[cells] & (heights < LOW_WORD)
        left, top, right, bottom = main.window
        scale = main.picture.shape[2] / (right - left)
        grown = cv2.dilate(wanted.view(np.uint8), np.ones((9, 13), np.uint8))
        labels, boxes = _components(grown)
        windows = boxes[np.bincount(labels[small], minlength=len(boxes)) >= _LEAST_SMALL]
        views = []
        for window in _merged(windows, small.shape):
            inside = slice(*window[1::2]), slice(*window[::2])
            zoom = min(_MOST_SCALE, scale * self._zoom(small[inside], heights[inside]))
            box = np.rint(window * 2 / scale).astype(int) + (left, top) * 2
            box = box.clip(0, (right, bottom) * 2)
            tiles = _tiles(image, zoom, tuple(box.tolist()), main.valid_region)
            views += [replace(view, heights=(0, LOW_WORD * zoom / scale)) for view in tiles]
        return views

    def _zoom(self, small: np.ndarray, heights: np.ndarray) -> float:
        """From one window's maps, at stride 2."""
        needed = LOW_WORD / float(np.quantile(heights[small], _SMALLEST_SHARE))
        affordable = (self.closer_pixels / (4 * small.size)) ** 0.5
        return min(self.zoom, max(_LEAST_ZOOM, needed, affordable))


def is_main(view: View) -> bool:
    return view.heights[0] == _LOWEST_MAIN


def _tiles(image: Tensor, scale: float, window: Box, valid_region: Box) -> list[View]:
    """Views of a window that overlap by more than a character, and so bound the memory."""
    low, high = np.reshape(window, (2, 2))
    counts = np.ones(2, int)
    while ((high - low) * scale / counts).prod() > _MOST_PIXELS:
        counts[((high - low) / counts).argmax()] += 1
    columns, rows = (np.linspace(low[k], high[k], counts[k] + 1).astype(int) for k in range(2))
    margin = round(_OVERLAP / scale) * np.array([-1, -1, 1, 1])
    views = []
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(columns)):
        tile = np.array([left, top, right, bottom])
        own = tile.clip(valid_region[:2] * 2, valid_region[2:] * 2)
        if (own[:2] < own[2:]).all():
            seen = (tile + margin).clip(window[:2] * 2, window[2:] * 2)
            view = View.of(image, scale, tuple(seen.tolist()))
            views.append(replace(view, valid_region=tuple(own.tolist())))
    return views


def _components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's component, and each component's box. Component 0 is the background."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    return labels, np.concatenate([stats[:, :2], stats[:, :2] + stats[:, 2:4]], 1)


def _merged(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Boxes that do not touch, and so cover no pixel twice, around the given ones."""
    while len(boxes) > 1:
        covered = np.zeros(shape, np.uint8)
        for left, top, right, bottom in boxes:
            covered[top:bottom, left:right] = 1
        joined = _components(covered)[1][1:]
        if len(joined) == len(boxes):
            break
        boxes = joined
    return boxes
