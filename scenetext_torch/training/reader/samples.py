"""A sample for the reader, in a box as careless as a detector or a person would draw."""

import math
from dataclasses import dataclass

import numpy as np

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.geometry import sides
from scenetext_torch.reader.crops import RectifiedCrop
from scenetext_torch.reader.network import TURNED, UPRIGHT


@dataclass(frozen=True)
class ReaderSample:
    crop: RectifiedCrop
    kind: int
    word: TrueWord | None = None
    """In the crop's pixels. None where there is nothing to spell."""


def loosened(rng: Rng, quad: np.ndarray, looseness: float, reach: float = math.inf) -> np.ndarray:
    """Each side moved by about this share of the height, mostly outwards, and the whole tilted.

    The ends move outwards by at most `reach` pixels.
    """
    length, height = sides(quad)
    along, down = (quad[1] - quad[0]) / length, (quad[3] - quad[0]) / height
    spread = looseness * height
    left, top, right, bottom = (max(-0.09 * height, rng.gauss(0.6, 0.9) * spread) for _ in range(4))
    left, right = (min(max(end, -length / 8), reach) for end in (left, right))
    tilt, slant = (min(max(rng.gauss(0, s * spread), -height / 4), height / 4) for s in (0.6, 0.55))
    x = np.array([-left + slant, right + slant, right - slant, -left - slant])
    y = np.array([-top - tilt, -top + tilt, bottom + tilt, bottom - tilt])
    return quad + x[:, None] * along + y[:, None] * down


def perhaps_turned(rng: Rng, quad: np.ndarray, share: float) -> tuple[np.ndarray, int]:
    """The quadrilateral, by this chance from another corner, and its kind."""
    if not rng.bernoulli(share):
        return quad, UPRIGHT
    length, height = sides(quad)
    return np.roll(quad, rng.choice([1, 2, 3]) if length < 3 * height else 2, 0), TURNED
