"""The glyphs of seven-segment displays."""

import math

import cv2
import numpy as np

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.typefaces import Glyph

_SEGMENTS = {  # The ends of each, across and down a digit.
    "a": (0, 0, 1, 0), "b": (1, 0, 1, 0.5), "c": (1, 0.5, 1, 1), "d": (0, 1, 1, 1),
    "e": (0, 0.5, 0, 1), "f": (0, 0, 0, 0.5), "g": (0, 0.5, 1, 0.5),
}  # fmt: skip
_LIT = dict(
    zip(
        "0123456789-",
        "abcdef bc abged abgcd fgbc afgcd afgecd abc abcdefg abcdfg g".split(),
        strict=True,
    )
)
_OTHER_FORMS = {"6": "fgecd", "7": "fabc", "9": "abcfg"}
_FINER = 16
"""OpenCV takes corners in sixteenths of a pixel."""


class SevenSegments:
    """One display's style. Like a `Typeface`, it gives glyphs."""

    characters = frozenset([*_LIT, ".", ":"])

    def __init__(self, rng: Rng) -> None:
        self._width, self._stroke = rng.uniform(0.38, 0.62), rng.uniform(0.06, 0.18)
        self._gap, self._spacing = rng.choice([0, 0.01, 0.02, 0.035, 0.05]), rng.uniform(0.12, 0.4)
        self._bevel = rng.choice([0, 0.5, 0.5])
        self._unlit = rng.choice([0, 0, rng.uniform(0.03, 0.2)])
        self._point_has_cell = rng.bernoulli(0.5)
        self._lit = _LIT | {key: form for key, form in _OTHER_FORMS.items() if rng.bernoulli(0.25)}

    def glyph(self, character: str, size: int) -> Glyph | None:
        if character not in self.characters:
            return None
        high = 0.75 * size
        stroke, wide, spacing = (high * v for v in (self._stroke, self._width, self._spacing))
        spacing = max(spacing, 1.5 * stroke)
        if character in ".:":
            ink = np.zeros((round(high + stroke), math.ceil(stroke) + 1), np.uint8)
            for y in (high,) if character == "." else (0.28 * high, 0.72 * high):
                ink[round(y) : round(y + stroke), : round(stroke)] = 255
            if character == "." and not self._point_has_cell:
                return _trimmed(ink, -round((spacing + stroke) / 2), -len(ink), 0)
            return _trimmed(ink, 0, -len(ink), stroke + spacing)
        ink = np.zeros((round(high + stroke), math.ceil(wide + stroke)), np.uint8)
        for name, ends in _SEGMENTS.items():
            start, stop = np.reshape(ends, (2, 2)) * (wide, high) + stroke / 2 - 0.5
            level = 255 if name in self._lit[character] else round(255 * self._unlit)
            corners = self._segment(start, stop, stroke, self._gap * high)
            cv2.fillConvexPoly(
                ink, np.rint(corners * _FINER).astype("i4"), (level,), cv2.LINE_AA, 4
            )
        return _trimmed(ink, 0, -len(ink), wide + stroke + spacing)

    def _segment(
        self, start: np.ndarray, stop: np.ndarray, stroke: float, gap: float
    ) -> np.ndarray:
        along = (stop - start) / np.hypot(*(stop - start))
        inset = gap + (0 if self._bevel else stroke * (0.5 if gap else -0.5))
        start, stop, tip = start + inset * along, stop - inset * along, self._bevel * stroke * along
        side = along[::-1] * (stroke - 1) / 2
        return np.array(
            [
                start,
                start + tip + side,
                stop - tip + side,
                stop,
                stop - tip - side,
                start + tip - side,
            ]
        )


def _trimmed(ink: np.ndarray, left: int, top: int, advance: float) -> Glyph:
    x, y, width, height = cv2.boundingRect(ink)
    return Glyph(ink[y : y + height, x : x + width], left + x, top + y, advance)
