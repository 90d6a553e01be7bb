"""A flat sheet or screen to write on, which keeps the truth about what it shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from scenetext_torch.data.rendering.line_setting import Glyphs, SetLine, Spacing, set_line
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.geometry import quads_of, shift

_LOWEST_WORD = 0.45
"""Of the font's size. A lower word, such as a dash, gets a box as high as a small letter."""


@dataclass(frozen=True)
class Pen:
    face: Glyphs
    size: int
    colour: np.ndarray
    spacing: Spacing = field(default_factory=Spacing)
    outline: np.ndarray | None = None
    """The colour of a rim around the strokes."""

    def width(self, word: str) -> float:
        """Without kerning, and with the space after it."""
        glyphs = [glyph for c in word if (glyph := self.face.glyph(c, self.size))]
        gaps = self.spacing.tracking * len(glyphs) + 1.15 * self.spacing.space
        return sum(glyph.advance for glyph in glyphs) + gaps * self.size


class Page:
    def __init__(self, rng: Rng, pixels: np.ndarray) -> None:
        self.rng, self.pixels = rng, pixels
        self.height, self.width = pixels.shape[:2]
        self.ink = np.zeros(pixels.shape[:2], np.uint8)
        self.words: list[TrueWord] = []

    def write(
        self, pen: Pen, words: Sequence[str], span: tuple[float, float], y: float, align: float = 0
    ) -> float:
        """Writes the first words that fit between two x, on a baseline. Gives where they end.

        `align` is 0 for flush left and 1 for flush right.
        """
        left, right = span
        fitting = np.cumsum([pen.width(word) for word in words]).searchsorted(right - left, "right")
        line = set_line(self.rng, pen.face, words[: int(fitting)], pen.size, pen.spacing)
        if line is None:
            return left
        start, stop = line.boxes[:, 0].min(), line.boxes[:, 2].max()
        x, top = (
            round(left + align * (right - left - stop + start) - start),
            round(y) - line.baseline,
        )
        self._stamp(pen, line.coverage, x, top)
        self.words += [word.warped(shift(x, top)) for word in _words_of(line)]
        return x + stop

    def box(self, corners: Iterable[float], colour: np.ndarray, thickness: int = -1) -> None:
        """A filled rectangle or, with a thickness, its frame. A flat one is a rule."""
        left, top, right, bottom = map(round, corners)
        cv2.rectangle(self.pixels, (left, top), (right, bottom), colour.tolist(), thickness)

    def _stamp(self, pen: Pen, coverage: np.ndarray, x: int, y: int) -> None:
        coverage = coverage[max(0, -y) :, max(0, -x) :][
            : max(0, self.height - max(0, y)), : max(0, self.width - max(0, x))
        ]
        if not coverage.size:
            return
        window = tuple(
            slice(max(0, a), max(0, a) + n) for a, n in zip((y, x), coverage.shape, strict=True)
        )
        layers = [(coverage, pen.colour)]
        if pen.outline is not None:
            reach = 2 * max(1, pen.size // 14) + 1
            layers.insert(0, (cv2.dilate(coverage, np.ones((reach, reach), np.uint8)), pen.outline))
        for cover, colour in layers:
            patch = self.pixels[window]
            patch[:] = patch + (colour - patch) * (cover[..., None] / np.float32(255)) + 0.5
        self.ink[window] = np.maximum(self.ink[window], coverage)


def _words_of(line: SetLine) -> list[TrueWord]:
    words, start = [], 0
    for text in line.text.split(" "):
        boxes = line.boxes[start : start + len(text)]
        (left, top), (right, bottom) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        if bottom - top < _LOWEST_WORD * line.size:
            top, bottom = min(top, line.baseline - 0.5 * line.size), max(bottom, line.baseline)
        words.append(TrueWord(quads_of([left, top, right, bottom]), text, False, quads_of(boxes)))
        start += len(text) + 1
    return words
