"""Sets a block of words in type, upright and flat."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from scenetext_torch.data.rendering.phrases import Phrases
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.typefaces import Glyph, Typeface, Typefaces
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.geometry import quads_of, shift

_LONE = 0.08
"""The share of one-line blocks that are one character, like a house number."""

_Placed = tuple[str, Glyph, int, int]
"""A character, its glyph, and the left and top of its ink."""


@dataclass(frozen=True)
class TextBlock:
    ink: np.ndarray
    """H×W coverage from 0 to 255, with a margin for outlines and shadows."""
    words: tuple[TrueWord, ...]

    def on_arc(self, angle: float) -> "TextBlock":
        """Bent through an angle: an arch if that is positive, or else a bowl."""
        height, width = self.ink.shape
        radius = np.sign(angle) * max(width / abs(angle), height)

        def bend(points: np.ndarray) -> np.ndarray:
            turn, away = (points[..., 0] - width / 2) / radius, radius + height / 2 - points[..., 1]
            return np.stack([away * np.sin(turn), -away * np.cos(turn)], -1)

        outline = bend(np.stack(np.meshgrid(np.linspace(0, width, 32), [0, height]), -1))
        low, high = np.floor(outline.min((0, 1))), np.ceil(outline.max((0, 1)))
        x, y = np.meshgrid(*map(np.arange, low + 0.5, high)) * np.sign(radius)[None, None, None]
        columns = width / 2 + radius * np.arctan2(x, -y) - 0.5
        rows = height / 2 + radius - np.sign(radius) * np.hypot(x, y) - 0.5
        ink = cv2.remap(self.ink, columns.astype("f4"), rows.astype("f4"), cv2.INTER_LINEAR)
        words = (
            replace(w, quad=bend(w.quad) - low, characters=bend(w.characters) - low)
            for w in self.words
            if w.characters is not None
        )
        return TextBlock(ink, tuple(words))


@dataclass(frozen=True)
class Typesetter:
    typefaces: Typefaces
    phrases: Phrases
    other_scripts: float
    """The share of blocks that are in another script, and have no text."""
    stacked: float
    """The share of blocks that are one column of upright letters."""
    spaced: float = 0
    """The share of blocks whose letters stand up to a size apart."""

    def set(self, rng: Rng, size: int, lines: int, width: float) -> TextBlock | None:
        """Up to `lines` lines in a font of `size` pixels, each about `width` sizes long."""
        face, alphabet = None, None
        if self.typefaces.scripts and rng.bernoulli(self.other_scripts):
            face, alphabet = rng.choice(rng.choice(self.typefaces.scripts))
        case = rng.choice([str.upper, str.upper, str.lower, str.capitalize, str.capitalize])

        def phrase() -> list[str]:
            count = max(1, round(width / 3.2 * rng.uniform(0.6, 1.1)))
            words = self.phrases.line(rng, count, case)
            if lines == 1 and rng.bernoulli(_LONE):
                words = [words[0][0].upper()]
            if alphabet:
                return ["".join(rng.choices(alphabet, k=len(word))) for word in words]
            return words

        stacked = rng.bernoulli(self.stacked)
        rows = [[phrase()[0].upper()[:7]]] if stacked else [phrase() for _ in range(lines)]
        face = face or self.typefaces.choose(rng, "".join(map("".join, rows)))
        if stacked:
            column = _column(face, rows[0][0], size)
            return _draw([column], size, alphabet is None, downwards=True)
        tracking = size * rng.choice([0, 0, rng.uniform(-0.07, 0.08), rng.log_uniform(0.02, 0.4)])
        if self.spaced and rng.bernoulli(self.spaced):
            tracking = size * rng.uniform(0.3, 1)
        space = size * rng.uniform(0.2, 0.5) + 1.5 * max(tracking, 0)
        leading, align = size * rng.uniform(0.95, 1.6), rng.choice([0, 0, 0.5, 0.5, 1])
        words: list[list[_Placed]] = []
        for line, texts in enumerate(rows):
            row = list(_row(face, texts, size, tracking, space))
            indent = round(align * max((x for word in row for _, _, x, _ in word), default=0))
            drop = round(line * leading)
            words += [[(c, g, x - indent, y + drop) for c, g, x, y in word] for word in row]
        lettering = _draw(words, size, alphabet is None, downwards=False)
        if lettering and tracking >= 0 and rng.bernoulli(0.15):
            cv2.dilate(lettering.ink, np.ones((3, 3), np.uint8), dst=lettering.ink)
        return lettering


def _row(
    face: Typeface, words: list[str], size: int, tracking: float, space: float
) -> Iterator[list[_Placed]]:
    pen = 0.0
    for word in words:
        placed = []
        for character in word:
            if glyph := face.glyph(character, size):
                placed.append((character, glyph, round(pen) + glyph.left, glyph.top))
                pen += glyph.advance + tracking
        pen += space
        yield placed


def _column(face: Typeface, word: str, size: int) -> list[_Placed]:
    glyphs = [(c, glyph) for c in word if (glyph := face.glyph(c, size))]
    return [(c, g, -g.ink.shape[1] // 2, g.top + size * row) for row, (c, g) in enumerate(glyphs)]


def _draw(
    words: list[list[_Placed]], size: int, spelled: bool, *, downwards: bool
) -> TextBlock | None:
    words = [word for word in words if word]
    if not words:
        return None
    boxes = [
        np.array([[x, y, x + g.ink.shape[1], y + g.ink.shape[0]] for _, g, x, y in word])
        for word in words
    ]
    every = np.concatenate(boxes)
    left, top = every[:, :2].min(0) - size // 4
    right, bottom = every[:, 2:].max(0) + size // 4
    ink = np.zeros((bottom - top, right - left), np.uint8)
    truth = []
    for word, characters in zip(words, boxes, strict=True):
        for _, glyph, x, y in word:
            patch = ink[y - top :, x - left :][: glyph.ink.shape[0], : glyph.ink.shape[1]]
            np.maximum(patch, glyph.ink, out=patch)
        quad = quads_of([*characters[:, :2].min(0), *characters[:, 2:].max(0)])
        # A quadrilateral's first side runs the way that the word is read.
        quad = np.roll(quad, -1, 0) if downwards and len(word) > 1 else quad
        text = "".join(character for character, *_ in word) if spelled else None
        truth.append(
            TrueWord(quad, text, characters=quads_of(characters)).warped(shift(-left, -top))
        )
    return TextBlock(ink, tuple(truth))
