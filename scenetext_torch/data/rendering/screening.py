"""Tells lettering from symbol fonts, by comparing each font's glyphs with the bundled fonts'."""

import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from scenetext_torch.data.rendering.typefaces import Typeface

_CAPITALS, _SMALL = "ABDEGHKMNRST", "abdeghkmnrst"
_DIGITS = "234578"
_SIZE, _SIDE = 40, 12
_LEAST_LIKENESS = 0.45
"""Under this mean correlation lie symbols, and lettering too ornate to teach anything."""
_PLAIN_LIKENESS = 0.8


@dataclass(frozen=True)
class Font:
    face: Typeface
    """With only the characters that it draws as what they are."""
    plain: bool
    """As the type of screens, books and forms is."""
    weight: float
    """How often to draw it. A family of fifty styles must not crowd out the families of one."""


def screened(faces: Sequence[Typeface], references: Sequence[Typeface]) -> list[Font]:
    """A font of capitals alone loses its small letters, and a toy font its accents and signs."""
    capitals, small, digits = (
        np.stack([_shapes(face, own) for face in references])
        for own in (_CAPITALS, _SMALL, _DIGITS)
    )
    families = Counter(face.path.parent for face in faces)
    fonts = []
    for face in faces:
        characters, plain, upper = set(face.characters), True, 1.0
        if "A" in characters:
            own = _shapes(face, _SMALL)
            upper, lower = _likeness(_shapes(face, _CAPITALS), capitals), _likeness(own, small)
            if upper < _LEAST_LIKENESS:
                continue
            if lower < max(_LEAST_LIKENESS, _likeness(own, capitals)):
                characters, lower = {c for c in characters if not c.islower()}, 0
            if _likeness(_shapes(face, _DIGITS), digits) < 0.8 * _LEAST_LIKENESS:
                characters -= set(string.digits)
            if not _has_underscore(face):  # TeX's and toy fonts put other glyphs in these places.
                characters -= set('_{}|\\<>"^~`#@*+=[]')
            if not _has_accents(face):
                characters = {
                    c for c in characters if c.isascii() or (ord(c) >= 0x370 and c.isalpha())
                }
            plain = min(upper, lower) > _PLAIN_LIKENESS
        weight = families[face.path.parent] ** -0.5 * upper**2
        fonts.append(Font(Typeface(face.path, frozenset(characters)), plain, weight))
    return fonts


def _shapes(face: Typeface, characters: str) -> np.ndarray:
    """K×144: each glyph in a square, with mean 0 and length 1. A missing one is 0."""
    shapes = np.zeros((len(characters), _SIDE * _SIDE))
    for shape, character in zip(shapes, characters, strict=True):
        if glyph := face.glyph(character, _SIZE):
            square = cv2.resize(glyph.ink, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
            shape[:] = cv2.GaussianBlur(square.astype("f4"), (0, 0), 0.8).ravel()
    shapes -= shapes.mean(1, keepdims=True)
    return shapes / np.linalg.norm(shapes, axis=1, keepdims=True).clip(1e-6)


def _likeness(shapes: np.ndarray, references: np.ndarray) -> float:
    return float((shapes * references).sum(2).max(0).mean())


def _has_accents(face: Typeface) -> bool:
    pairs = [(face.glyph(a, _SIZE), face.glyph(b, _SIZE)) for a, b in ("EÉ", "UÜ")]
    return all(
        plain
        and accented
        and accented.top < plain.top - 1
        and abs(accented.advance - plain.advance) < 2
        for plain, accented in pairs
    )


def _has_underscore(face: Typeface) -> bool:
    glyph = face.glyph("_", _SIZE)
    return glyph is not None and glyph.ink.shape[1] > 2 * glyph.ink.shape[0] and glyph.top > -6
