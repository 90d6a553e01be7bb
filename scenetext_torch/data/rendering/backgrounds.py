"""What lies behind text, and the clutter that looks like it."""

from pathlib import Path

import cv2
import numpy as np

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.typefaces import Typefaces
from scenetext_torch.errors import InputError
from scenetext_torch.images import find_images, read_image
from scenetext_torch.ops.geometry import shift, turn, warp
from scenetext_torch.ops.resampling import to_host_bytes


def smooth_noise(rng: Rng, height: int, width: int, cells: int, channels: int) -> np.ndarray:
    """H×W×C noise of about unit strength, which varies `cells` times across the picture."""
    coarse = rng.noise(cells, cells, channels)
    fine = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    return fine.reshape(height, width, channels)


class Backgrounds:
    """Photographs from a folder, if there is one, and made-up surfaces."""

    def __init__(self, typefaces: Typefaces, folder: Path | None = None) -> None:
        self._icons = typefaces.icons
        paths = find_images(folder) if folder else []
        if folder and not paths:
            raise InputError(f"there are no background images below {folder}")
        self._photographs = [to_host_bytes(read_image(path)) for path in paths]

    def draw(self, rng: Rng, height: int, width: int) -> np.ndarray:
        """H×W×3 bytes, with clutter."""
        if self._photographs and rng.bernoulli(0.7):
            canvas = self._photograph(rng, height, width)
        else:
            grain = smooth_noise(rng, height, width, round(rng.log_uniform(2, 120)), 1)
            surface = rng.colour() + grain * rng.log_uniform(1, 25)
            canvas = surface.clip(0, 255).astype(np.uint8)
        for _ in range(rng.choice([0, 0, 1, 2, 4])):
            rng.choice([_pattern, _pattern, _shapes, self._icon])(rng, canvas)
        return canvas

    def patch(self, rng: Rng, height: int, width: int) -> np.ndarray:
        """H×W×3 bytes of a photograph, if there are any, or else of a surface with clutter."""
        return (self._photograph if self._photographs else self.draw)(rng, height, width)

    def _photograph(self, rng: Rng, height: int, width: int) -> np.ndarray:
        source = rng.choice(self._photographs)
        angle = rng.uniform(-3.2, 3.2) if rng.bernoulli(0.3) else 0
        matrix = (
            shift(width / 2, height / 2)
            @ turn(angle, rng.log_uniform(0.7, 3))
            @ shift(-rng.uniform(0, source.shape[1]), -rng.uniform(0, source.shape[0]))
        )
        return cv2.warpAffine(source, matrix[:2], (width, height), borderMode=cv2.BORDER_REFLECT)

    def _icon(self, rng: Rng, canvas: np.ndarray) -> None:
        if not self._icons:
            return _shapes(rng, canvas)
        face, icons = rng.choice(self._icons)
        if glyph := face.glyph(rng.choice(icons), rng.choice([16, 28, 48, 96])):
            top, left = (rng.randrange(side) for side in canvas.shape[:2])
            patch = canvas[top:, left:][: glyph.ink.shape[0], : glyph.ink.shape[1]]
            cover = glyph.ink[: patch.shape[0], : patch.shape[1], None] / np.float32(255)
            patch[:] = patch + (rng.colour() - patch) * cover
        return None


def _pattern(rng: Rng, canvas: np.ndarray) -> None:
    """Rows of one shape, like windows, knobs, bricks, bar codes or a grille."""
    size = rng.log_uniform(4, 50)
    half = size / 2 * np.array([rng.log_uniform(0.08, 1.3), 1])
    corners = rng.choice([4, 4, 4, 3, 16])
    angles = 2 * np.pi * (np.arange(corners) + 0.5) / corners
    outline = np.stack([np.cos(angles), np.sin(angles)], 1) * half
    step = 2 * half * [rng.uniform(0.9, 2.2), rng.uniform(0.8, 2)] + 1
    columns, rows = rng.randint(3, 16), rng.choice([1, 1, 2, 3, 6])
    places = np.mgrid[:columns, :rows].reshape(2, -1).T * step
    places[:, 0] += rng.noise(len(places)) * step[0] * rng.choice([0, 0, 0.2])
    angle = rng.uniform(-3.2, 3.2) if rng.bernoulli(0.3) else rng.gauss(0, 0.05)
    origin = shift(*(rng.uniform(-0.2, 0.9) * side for side in canvas.shape[1::-1]))
    shapes = warp(places[:, None] + outline, origin @ turn(angle))
    _paint(rng, canvas, list(shapes), size, closed=True)


def _shapes(rng: Rng, canvas: np.ndarray) -> None:
    """A polygon, frame or wire."""
    size = rng.log_uniform(15, max(canvas.shape))
    points = rng.noise(rng.randint(2, 6), 2) * size / 2
    if rng.bernoulli(0.4):
        points = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * points[0]
    points = points + [rng.uniform(0, side) for side in canvas.shape[1::-1]]
    _paint(rng, canvas, [points], min(size, 40), closed=rng.bernoulli(0.7))


def _paint(
    rng: Rng, canvas: np.ndarray, shapes: list[np.ndarray], size: float, *, closed: bool
) -> None:
    sixteenths = [np.rint(shape * 16).astype(np.int32) for shape in shapes]
    colour = rng.colour().tolist()
    if closed and rng.bernoulli(0.5):
        cv2.fillPoly(canvas, sixteenths, colour, cv2.LINE_AA, 4)
    else:
        thickness = max(1, round(size * rng.uniform(0.03, 0.18)))
        cv2.polylines(canvas, sixteenths, closed, colour, thickness, cv2.LINE_AA, 4)
