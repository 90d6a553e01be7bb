"""At which scales the context network looks at an image, and where it looks again."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from torch import Tensor

from scenetext_torch.regions.views import View

LOW_WORD = 13.0
"""A second look is in charge of words up to this height in the main view."""
# Heights in a view's own pixels. The ranges overlap, and the CRF chooses where they do.
_LOWEST_MAIN, _LOWEST_COARSE, _HIGHEST = 9.0, 22.0, 140.0
_COARSER = 0.3
_COARSEST_SIDE = 170
"""The network knows words up to about this height, so a view no wider than this is the last."""
_FLAT_SHARE = 0.6
_ZOOM = 2.5
_MOST_SCALE = 3.0


@dataclass(frozen=True)
class Scales:
    pixels: int = 640 * 480
    """Of the main view, unless that would more than double the image or go below `least`."""
    least: float = 0.55
    least_flat: float = 0.7
    """For screenshots and pages, so that the network still marks text of 8 pixels as small."""
    second_look: bool = True

    def main_scale(self, image: Tensor) -> float:
        height, width = image.shape[1:]
        rows = image[1, :: max(1, height // 32)]
        # A camera leaves few neighbours exactly equal.
        flat = (rows[:, 1:] == rows[:, :-1]).sum() > _FLAT_SHARE * rows.numel()
        least = self.least_flat if flat else self.least
        return max(least, min(2, (self.pixels / (height * width)) ** 0.5))

    def pyramid(self, image: Tensor, scale: float) -> list[View]:
        """The main view, then coarser ones for text that is too large for it."""
        views = [replace(View.of(image, scale), heights=(_LOWEST_MAIN, math.inf))]
        while min(views[-1].picture.shape[1:]) > _COARSEST_SIDE:
            views[-1] = replace(views[-1], heights=(views[-1].heights[0], _HIGHEST))
            views.append(replace(views[-1].shrunk(_COARSER), heights=(_LOWEST_COARSE, math.inf)))
        return views

    def closer(self, image: Tensor, main: View, small: np.ndarray, words: np.ndarray) -> list[View]:
        """Finer views around the `words` of the main view that hold `small` text (stride 2)."""
        if not self.second_look or not small.any():
            return []
        scale = main.picture.shape[2] / image.shape[2]
        grown = cv2.dilate((small | words).view(np.uint8), np.ones((9, 13), np.uint8))
        labels, boxes = _components(grown)
        windows = boxes[np.bincount(labels[small], minlength=len(boxes)) >= 6]
        windows = np.rint(_merged(windows, small.shape) * 2 / scale).astype(int)
        windows = windows.clip(0, image.shape[:0:-1] * 2)
        zoom = min(_MOST_SCALE, _ZOOM * scale)
        return [
            replace(View.of(image, zoom, tuple(box)), heights=(0, LOW_WORD * zoom / scale))
            for box in windows.tolist()
            if box[0] < box[2] and box[1] < box[3]
        ]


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
