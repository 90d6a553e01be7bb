"""Sets one line in type, with a box for each character, among the text that surrounds it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.typefaces import Glyph, Typeface

_KERNED = frozenset(
    [a + b for a in "TVWYPF" for b in "Aaeou.,"]
    + [a + b for a in "AL" for b in "TVWY’'"]
    + [a + b for a in "rvwy" for b in ".,"]
    + ["ff", "ft", "fl", "fi", "11"]
)
_LIGATURES = {"fi": "ﬁ", "fl": "ﬂ"}


class Glyphs(Protocol):
    def glyph(self, character: str, size: int) -> Glyph | None: ...


@dataclass(frozen=True)
class Spacing:
    """In shares of the font's size."""

    tracking: float = 0
    space: float = 0.28
    kerning: float = 0
    """How much closer pairs such as AV and To stand."""
    wobble: float = 0
    """Of each letter about the baseline."""
    ligatures: bool = False
    initials: float = 1
    """The size of each word's first letter over the others', as in small capitals."""
    font_kerning: bool = False
    """Also kern as the font's own table does."""


@dataclass(frozen=True)
class SetLine:
    coverage: np.ndarray
    """H×W from 0 to 255, with a margin of one font size."""
    text: str
    boxes: np.ndarray
    """K×4, for each character of the text. A space has the gap."""
    baseline: int
    size: int


def set_line(
    rng: Rng, face: Glyphs, words: Sequence[str], size: int, spacing: Spacing
) -> SetLine | None:
    """Characters that the font lacks are left out. None if that leaves nothing."""
    placed: list[tuple[Glyph, int, int]] = []
    boxes: list[list[float]] = []
    text, pen = "", 0.0
    for word in words:
        pieces = re.findall("f[il]|.", word) if spacing.ligatures else word
        first = True
        for piece, glyph in _glyphs(face, pieces, size, spacing.initials):
            if text and text[-1] + piece[0] in _KERNED and not first:
                pen -= spacing.kerning * size
            if spacing.font_kerning and not first and isinstance(face, Typeface):
                pen += face.kerning(text[-1] + piece[0], size)
            x, y = round(pen) + glyph.left, glyph.top
            y += round(rng.gauss(0, spacing.wobble * size)) if spacing.wobble else 0
            height, width = glyph.ink.shape
            if first and text:
                text += " "
                boxes.append([boxes[-1][2], -0.7 * size, max(x, boxes[-1][2] + 1), 0])
            step = width / len(piece)
            boxes += [[x + k * step, y, x + (k + 1) * step, y + height] for k in range(len(piece))]
            placed.append((glyph, x, y))
            text, pen, first = text + piece, pen + glyph.advance + spacing.tracking * size, False
        pen += size * spacing.space * rng.uniform(0.9, 1.15)
    if not placed:
        return None
    table = np.array(boxes)
    left, top = np.floor(table[:, :2].min(0)).astype(int) - size
    right, bottom = np.ceil(table[:, 2:].max(0)).astype(int) + size
    coverage = np.zeros((bottom - top, right - left), np.uint8)
    for glyph, x, y in placed:
        _stamp(coverage, glyph.ink, x - left, y - top)
    return SetLine(coverage, text, table - (left, top, left, top), -top, size)


def with_neighbours(
    rng: Rng, line: SetLine, space: float, beside: bool, around: bool
) -> np.ndarray:
    """The line's coverage, with copies of itself as the words beside it and the lines around it."""
    coverage, size = line.coverage.copy(), line.size
    own = line.coverage[size:-size, size:-size]
    height, width = own.shape
    if beside:
        gap = round(space * size)
        for x in rng.choice(
            [[size + width + gap], [size - width - gap], [size + width + gap, size - width - gap]]
        ):
            _stamp(coverage, own, x, size)
    if around:
        step = height + round(size * rng.uniform(0.06, 0.45))
        for y in rng.choice([[size - step], [size + step], [size - step, size + step]]):
            _stamp(
                coverage, np.roll(own, rng.randrange(width), 1), size + rng.randint(-size, size), y
            )
    return coverage


def _glyphs(
    face: Glyphs, pieces: Iterable[str], size: int, initials: float
) -> Iterator[tuple[str, Glyph]]:
    for index, piece in enumerate(pieces):
        if glyph := face.glyph(_LIGATURES.get(piece, piece), size):
            yield piece, _scaled(glyph, 1 / initials) if index and initials != 1 else glyph
        elif len(piece) > 1:
            yield from _glyphs(face, piece, size, 1)


def _scaled(glyph: Glyph, scale: float) -> Glyph:
    shape = [max(1, round(side * scale)) for side in glyph.ink.shape[::-1]]
    ink = cv2.resize(glyph.ink, shape, interpolation=cv2.INTER_AREA)
    return Glyph(ink, round(glyph.left * scale), round(glyph.top * scale), glyph.advance * scale)


def _stamp(canvas: np.ndarray, ink: np.ndarray, x: int, y: int) -> None:
    ink = ink[max(0, -y) :, max(0, -x) :]
    patch = canvas[max(0, y) :, max(0, x) :][: ink.shape[0], : ink.shape[1]]
    np.maximum(patch, ink[: patch.shape[0], : patch.shape[1]], out=patch)
