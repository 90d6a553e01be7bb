"""The band that a curved word's characters follow. Points are complex numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import polynomial

from scenetext_torch.ops.rectangles import COMPLEX, coordinates

_FEWEST = 4
_LEAST_BEND, _MOST_SCATTER = 0.5, 0.16
"""In characters' heights: how far the band leaves its chord, and the centres the band."""
_POINTS = 7
"""On each side of an outline."""


@dataclass(frozen=True)
class Curve:
    coefficients: np.ndarray
    """Of the middle line, as a polynomial in the distance along it."""
    start: float
    stop: float
    half_height: float

    @classmethod
    def through(cls, quads: np.ndarray, direction: np.ndarray) -> Self | None:
        """From K×4×2 characters in any order. None if they lie straight, or on no smooth curve."""
        if len(quads) < _FEWEST:
            return None
        corners = quads @ COMPLEX
        centres = corners.mean(1)
        level = centres / complex(*direction) * np.hypot(*direction)
        height = np.abs(corners[:, 3] - corners[:, 0]).max()
        if np.ptp(level.imag) < _LEAST_BEND * height:
            return None
        corners, centres = corners[order := level.real.argsort()], centres[order]
        along = np.r_[0, np.abs(np.diff(centres)).cumsum()]
        if len(np.unique(along.round())) < _FEWEST:
            return None
        coefficients = polynomial.polyfit(along, centres, 2 if len(along) < 7 else 3)
        fitted = np.asarray(polynomial.polyval(along, coefficients))
        chord = fitted[-1] - fitted[0]
        bend = np.abs(((fitted - fitted[0]) * chord.conjugate()).imag).max()
        if (
            bend <= _LEAST_BEND * height * abs(chord)
            or (fitted - centres).std() > _MOST_SCATTER * height
        ):
            return None
        seen = (corners - fitted[:, None]) / _tangents(coefficients, along)[:, None]
        reach = np.abs(seen.imag).max()
        return cls(coefficients, seen[0].real.min(), along[-1] + seen[-1].real.max(), reach)

    def at(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """…×2 points in the image. `across` runs down the text."""
        points = polynomial.polyval(along, self.coefficients)
        points = points + 1j * across * _tangents(self.coefficients, along)
        return coordinates(points)

    def outline(self) -> np.ndarray:
        """Clockwise from the text's top left."""
        along = np.linspace(self.start, self.stop, _POINTS)
        return self.at(np.r_[along, along[::-1]], self.half_height * np.repeat([-1, 1], _POINTS))


def _tangents(coefficients: np.ndarray, along: np.ndarray) -> np.ndarray:
    slopes = polynomial.polyval(along, polynomial.polyder(coefficients))
    return slopes / np.abs(slopes).clip(1e-6)
