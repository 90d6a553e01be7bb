"""Detected characters light up others of their colour (Pan et al., section 2.4)."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from scenetext_torch.detection.graph import InfluenceField
from scenetext_torch.regions.compiled import compiled

RECOVERY_WIDTHS = 20
GATE = 3.0
"""A pixel of text lies within this many standard deviations of a character's colour."""
_STRIP = 0.25
"""The background's colours come from strips this share of the height, above and below the box."""
_LEAST_DEVIATION = 15.0
"""In grey levels. Without a floor, a flat background would give all blurred rims to the text."""


def text_map(
    rgb: np.ndarray, boxes: Tensor, means: Tensor, deviations: Tensor, field: InfluenceField
) -> np.ndarray:
    """H×W: the pixels that some character's naive Bayes classifier takes for text.

    The K characters have boxes in the picture, and K×3 Gaussians in grey levels.
    """
    field = replace(field, widths=RECOVERY_WIDTHS)
    reach = field.reach(boxes[:, 2:] - boxes[:, :2])
    text = np.zeros(rgb.shape[:2], bool)
    planes = np.ascontiguousarray(rgb.transpose(2, 0, 1))
    for box, far, mean, deviation in zip(
        boxes.numpy(), reach.tolist(), means.numpy(), deviations.numpy(), strict=True
    ):
        left, top, right, bottom = np.rint(box).astype(int).clip(0)
        strip = max(2, round(_STRIP * (bottom - top)))
        above = rgb[max(0, top - strip - 1) : max(0, top - 1), left:right]
        around = np.concatenate([above, rgb[bottom + 1 : bottom + strip + 1, left:right]])
        if around.size:
            centres = np.stack([mean, around.mean((0, 1))]).astype(np.float32)
            spreads = np.stack([deviation, around.std((0, 1))]).clip(_LEAST_DEVIATION)
            _classify(planes, box, far, field.slope, centres, 1 / spreads.astype(np.float32), text)
    return text


@compiled
def _classify(
    planes: np.ndarray,
    box: np.ndarray,
    reach: float,
    slope: float,
    means: np.ndarray,
    scales: np.ndarray,
    text: np.ndarray,
) -> None:
    """Marks the text in one character's field. Row 0 of each 2×3 is text, and row 1 background."""
    height, width = text.shape
    x, y, half = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, (box[3] - box[1]) / 2
    # A band that just fits the character would behead its taller neighbours.
    band, prior = 2 * half, np.float32(2 * np.log(scales[0] / scales[1]).sum())
    spread = max(band, half + slope * reach)
    (m0, m1, m2), (b0, b1, b2) = means[0], means[1]
    (s0, s1, s2), (t0, t1, t2) = scales[0], scales[1]
    gate = np.float32(GATE * GATE)
    for row in range(max(0, int(y - spread)), min(height, int(y + spread) + 1)):
        away = abs(row + 0.5 - y)
        inner = 0 if away <= band else (away - half) / slope
        for low, high in ((x - reach, x - inner), (x + inner, x + reach)):
            start, stop = max(0, int(low)), max(0, min(width, int(high) + 1))
            out = text[row, start:stop]
            red, green, blue = (
                planes[0, row, start:stop],
                planes[1, row, start:stop],
                planes[2, row, start:stop],
            )
            for i in range(len(out)):
                r, g, b = np.float32(red[i]), np.float32(green[i]), np.float32(blue[i])
                z0, z1, z2 = ((r - m0) * s0) ** 2, ((g - m1) * s1) ** 2, ((b - m2) * s2) ** 2
                other = ((r - b0) * t0) ** 2 + ((g - b1) * t1) ** 2 + ((b - b2) * t2) ** 2
                close = (z0 <= gate) & (z1 <= gate) & (z2 <= gate)
                out[i] |= close & (z0 + z1 + z2 < other + prior)
