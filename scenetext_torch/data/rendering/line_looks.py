"""Paints a line straight at its crop's size: as a sign in a photograph, as print, or on a screen.

Each look takes the line's coverage, and a function that warps planes of that size into the crop.
"""

from collections.abc import Callable

import cv2
import numpy as np

from scenetext_torch.data.rendering.backgrounds import Backgrounds, smooth_noise
from scenetext_torch.data.rendering.camera import photograph, relight
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.ops.geometry import shift

Warp = Callable[[np.ndarray], np.ndarray]
"""From bytes at the size of the coverage to floats from 0 to 1, at that of the crop."""


def as_sign(rng: Rng, coverage: np.ndarray, warp: Warp, backgrounds: Backgrounds) -> np.ndarray:
    """With outlines, depth, shadows and texture by chance, seen by a camera."""
    if rng.bernoulli(0.2):
        coverage = _reweighted(rng, coverage)
    fill = warp(coverage)
    height, width = fill.shape
    behind = rng.colour()
    canvas = np.full((height, width, 3), behind, np.float32)
    contrast = rng.choice([25, 45, 70, 95])
    if rng.bernoulli(0.45):
        scenery = backgrounds.patch(rng, height, width).astype(np.float32)
        mean, spread = (value[:, 0].astype("f4") for value in cv2.meanStdDev(scenery))
        canvas += (scenery - mean) * min(1, rng.uniform(0.1, 0.55) * contrast / (spread.mean() + 1))
    colour = rng.colour_against(behind, contrast)
    if rng.bernoulli(0.2):
        _paint(canvas, _depth(rng, fill), rng.colour_against(colour, 40) * rng.uniform(0.4, 1))
    if rng.bernoulli(0.15):
        hollow = rng.bernoulli(0.3)
        rim = rng.colour_against(behind if hollow else colour, 70)
        _paint(
            canvas,
            warp(_grown(coverage, rng.choice([3, 5, 5, 7]) if len(coverage) > 90 else 3)),
            rim,
        )
        colour = behind if hollow else colour
    if rng.bernoulli(0.25):
        colour = (
            colour
            + smooth_noise(rng, height, width, round(rng.log_uniform(2, 30)), 1) * contrast / 4
        )
    _paint(canvas, fill, colour)
    if rng.bernoulli(0.12):
        _scratch(rng, canvas)
    image = _bytes(canvas)
    if rng.bernoulli(0.6):
        image = relight(rng, image)
    return _captured(rng, image, rng.choice([1, rng.uniform(0.5, 1), rng.uniform(0.33, 0.6)]), 1.5)


def as_print(rng: Rng, coverage: np.ndarray, warp: Warp, worn: bool) -> np.ndarray:
    """Ink on paper, scanned. A till's print is `worn`: faded, streaked and speckled."""
    if rng.bernoulli(0.25):
        coverage = _reweighted(rng, coverage)
    fill = warp(coverage)
    height, width = fill.shape
    if worn and rng.bernoulli(0.6):
        fading = cv2.resize(
            rng.noise(rng.choice([1, 12, 24]), max(2, width // rng.choice([1, 2, 6]))),
            (width, height),
        )
        fill *= (1 - rng.uniform(0.1, 0.45) * (fading + 0.5)).clip(0.05, 1)
    if rng.bernoulli(0.2):  # A scanner's threshold.
        grain = cv2.GaussianBlur(fill + rng.noise(height, width) * rng.uniform(0, 0.2), (0, 0), 0.6)
        fill = ((grain / max(float(grain.max()), 0.2) - rng.uniform(0.25, 0.48)) * 8 + 0.5).clip(
            0, 1
        )
    paper = rng.uniform(170, 255) + 5 * rng.noise(3)
    canvas = np.full((height, width, 3), paper, np.float32)
    if rng.bernoulli(0.1):  # What shows through from the back.
        _paint(canvas, 0.15 * np.roll(fill[:, ::-1], rng.randint(-12, 12), 0), np.zeros(3, "f4"))
    _paint(canvas, fill, rng.uniform(0, 130 if worn else 70) + 12 * rng.noise(3))
    if rng.bernoulli(0.06):
        _scratch(rng, canvas)
    return _captured(rng, _bytes(canvas), rng.choice([1, rng.uniform(0.45, 1)]), 1.0)


def on_screen(rng: Rng, coverage: np.ndarray, warp: Warp, backgrounds: Backgrounds) -> np.ndarray:
    """Clean: on a flat colour, or outlined over a picture as a subtitle is."""
    fill = warp(coverage)
    behind = rng.choice([np.full(3, 255, np.float32), rng.colour()])
    canvas = np.full((*fill.shape, 3), behind, np.float32)
    colour = rng.colour_against(behind, rng.choice([50, 100]))
    if rng.bernoulli(0.12) and len(coverage) > 70:
        canvas = backgrounds.patch(rng, *fill.shape).astype(np.float32)
        _paint(
            canvas,
            warp(_grown(coverage, rng.choice([3, 5, 7]))),
            rng.uniform(0, 30) * np.ones(3, "f4"),
        )
        colour = np.array([255, 255, rng.choice([255, 255, 60])], np.float32)
    _paint(canvas, fill, colour)
    if rng.bernoulli(0.15):  # Subpixel smoothing fringes the strokes.
        canvas[:, 1:, 0], canvas[:, :-1, 2] = canvas[:, :-1, 0].copy(), canvas[:, 1:, 2].copy()
    image = _bytes(canvas)
    return _captured(rng, image, rng.uniform(0.6, 1), 0.5) if rng.bernoulli(0.25) else image


def dotted(rng: Rng, coverage: np.ndarray, pitch: int) -> np.ndarray:
    """Each pixel of small type as a dot, as on a needle printer or a board of lamps."""
    y, x = np.mgrid[:pitch, :pitch] - (pitch - 1) / 2
    dot = (pitch * rng.uniform(0.32, 0.7) + 0.5 - np.hypot(x, y)).clip(0, 1)
    return np.kron(coverage > 0.36 * coverage.max(), (255 * dot).astype(np.uint8))


def _bytes(canvas: np.ndarray) -> np.ndarray:
    return canvas.clip(0, 255).astype(np.uint8)


def _paint(canvas: np.ndarray, cover: np.ndarray, colour: np.ndarray) -> None:
    canvas += (colour - canvas) * cv2.merge([cover] * 3)


def _grown(coverage: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(coverage, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))


def _reweighted(rng: Rng, coverage: np.ndarray) -> np.ndarray:
    """Bolder or lighter. Hairlines fade, but never vanish."""
    kernel = np.ones(
        rng.choice([(2, 2), (1, 2), (2, 1), (3, 3)] if len(coverage) > 90 else [(1, 1)]), np.uint8
    )
    if rng.bernoulli(0.7):
        return cv2.dilate(coverage, kernel)
    return cv2.addWeighted(coverage, 0.4, cv2.erode(coverage, kernel[:2, :2]), 0.6, 0)


def _depth(rng: Rng, fill: np.ndarray) -> np.ndarray:
    """The sides of raised letters, or their shadow."""
    x, y = rng.uniform(-3, 3), rng.uniform(-2, 3)
    steps = rng.choice([[1.0], [0.33, 0.67, 1]])
    copies = [
        cv2.warpAffine(fill, shift(x * step, y * step)[:2], fill.shape[::-1]) for step in steps
    ]
    return cv2.GaussianBlur(
        np.maximum.reduce(copies), (0, 0), rng.log_uniform(0.3, 1.5)
    ) * rng.uniform(0.5, 1)


def _scratch(rng: Rng, canvas: np.ndarray) -> None:
    """A wire, a branch or a crease across the text."""
    height, width = canvas.shape[:2]
    x = rng.randrange(width)
    ends = (x, -2), (x + rng.choice([rng.randint(-9, 9), rng.randint(-width, width)]), height + 2)
    line = cv2.line(np.zeros((height, width), np.uint8), *ends, (255,), 1, cv2.LINE_AA)
    _paint(canvas, line * np.float32(rng.uniform(0.3, 0.9) / 255), rng.colour())


def _captured(rng: Rng, image: np.ndarray, resolution: float, blur: float) -> np.ndarray:
    """As a camera with this share of the crop's resolution gives it, enlarged again."""
    height, width = image.shape[:2]
    if resolution == 1:
        return photograph(rng, image, blur)
    size = max(4, round(width * resolution * rng.uniform(0.8, 1))), round(height * resolution)
    small = photograph(
        rng, cv2.resize(image, size, interpolation=cv2.INTER_AREA), blur * resolution
    )
    return cv2.resize(small, (width, height))
