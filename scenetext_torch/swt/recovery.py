"""Detected characters light up others of their colour (Pan et al., section 2.4)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from scenetext_torch.detection.graph import InfluenceField
from scenetext_torch.detection.pool import CandidatePool
from scenetext_torch.ops.compiled import compiled
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.resampling import to_host_bytes
from scenetext_torch.ops.transfers import HOST, to_device


@dataclass(frozen=True)
class Recovery:
    widths: float = 20
    """How far a character's influence field reaches here."""
    gate: float = 3.0
    """A pixel of text lies within this many standard deviations of a character's colour."""
    strip: float = 0.25
    """The background's colours come from strips this share of the height, above and below."""
    least_deviation: float = 15.0
    """In grey levels. Without a floor, a flat background would give all blurred rims to text."""

    @torch.no_grad()
    def text_maps(
        self, pool: CandidatePool, seeds: Tensor, scales: int, influence: InfluenceField
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each image, its finest view as H×W×3 bytes, and the text that its seeds light up."""
        views, found = pool.views, pool.candidates[seeds]
        boxes = found.boxes / views.step[found.image * scales].repeat(1, 2)
        deviations = pool.regions[seeds].deviations(views.pictures.pixels)
        table = torch.cat([boxes, 255 * found.colour, 255 * deviations], 1).float()
        table, image = to_device((table, found.image), HOST)
        for index, view in views.members[::scales]:
            rgb = to_host_bytes(view.picture)
            boxes, means, deviations = table[image == index].split([4, 3, 3], 1)
            yield rgb, self.text_map(rgb, boxes, means, deviations, influence)

    def text_map(
        self,
        rgb: np.ndarray,
        boxes: Tensor,
        means: Tensor,
        deviations: Tensor,
        influence: InfluenceField,
    ) -> np.ndarray:
        """H×W: the pixels that some character's naive Bayes classifier takes for text.

        The K characters have boxes in the picture, and K×3 Gaussians in grey levels.
        """
        text = np.zeros(rgb.shape[:2], bool)
        planes = np.ascontiguousarray(rgb.transpose(2, 0, 1))
        influence = replace(influence, widths=self.widths)
        reaches = influence.reach(boxes[:, 2:] - boxes[:, :2]).tolist()
        rows = zip(boxes.numpy(), reaches, means.numpy(), deviations.numpy(), strict=True)
        for box, reach, mean, deviation in rows:
            left, top, right, bottom = np.rint(box).astype(int).clip(0)
            strip = max(2, round(self.strip * (bottom - top)))
            above = rgb[max(0, top - strip - 1) : max(0, top - 1), left:right]
            around = np.concatenate([above, rgb[bottom + 1 : bottom + strip + 1, left:right]])
            if around.size:
                centres = np.stack([mean, around.mean((0, 1))]).astype(np.float32)
                spreads = np.stack([deviation, around.std((0, 1))]).clip(self.least_deviation)
                spans = _field_spans(influence, box, reach, text.shape)
                _classify(planes, spans, centres, 1 / spreads.astype(np.float32), self.gate, text)
        return text


def touches_text(pool: CandidatePool, text_maps: Sequence[np.ndarray]) -> Tensor:
    """Which candidates have a pixel in their image's text map."""
    covered = []
    for index, view in pool.views.members:
        text, size = text_maps[index].view(np.uint8), view.picture.shape[:0:-1]
        covered.append(torch.from_numpy(cv2.resize(text, size, interpolation=cv2.INTER_NEAREST)))
    pixels = ImageBatch.of([plane[None] for plane in covered]).pixels
    return pool.regions.pool(pixels.to(pool.regions.pixel.device))[:, 0] > 0


def _field_spans(
    influence: InfluenceField, box: np.ndarray, reach: float, shape: Sequence[int]
) -> np.ndarray:
    """S×3: the row, first column and past-last column of each run of pixels in a box's field."""
    x, y, half = (float(v) / 2 for v in (box[0] + box[2], box[1] + box[3], box[3] - box[1]))
    # A band that just fits the character would behead its taller neighbours.
    band = 2 * half
    spread = max(band, half + influence.rise(reach))
    rows = np.arange(max(0, int(y - spread)), min(shape[0], int(y + spread) + 1))
    away = np.abs(rows + 0.5 - y)
    inner = np.where(away <= band, 0, (away - half) / influence.rise(1.0))
    outer = np.full(len(rows), reach)
    starts, stops = np.concatenate([[x - outer, x - inner], [x + inner, x + outer]], 1).astype(int)
    return np.stack([np.tile(rows, 2), starts.clip(0), (stops + 1).clip(0, shape[1])], 1)


@compiled
def _classify(
    planes: np.ndarray,
    spans: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    deviations: float,
    text: np.ndarray,
) -> None:
    """Marks the text in one character's field. Row 0 of each 2×3 is text, and row 1 background."""
    prior = np.float32(2 * np.log(scales[0] / scales[1]).sum())
    (m0, m1, m2), (b0, b1, b2) = means[0], means[1]
    (s0, s1, s2), (t0, t1, t2) = scales[0], scales[1]
    gate = np.float32(deviations * deviations)
    for row, start, stop in spans:
        out, red = text[row, start:stop], planes[0, row, start:stop]
        green, blue = planes[1, row, start:stop], planes[2, row, start:stop]
        for i in range(len(out)):
            r, g, b = np.float32(red[i]), np.float32(green[i]), np.float32(blue[i])
            z0, z1, z2 = ((r - m0) * s0) ** 2, ((g - m1) * s1) ** 2, ((b - m2) * s2) ** 2
            other = ((r - b0) * t0) ** 2 + ((g - b1) * t1) ** 2 + ((b - b2) * t2) ** 2
            close = (z0 <= gate) & (z1 <= gate) & (z2 <= gate)
            out[i] |= close & (z0 + z1 + z2 < other + prior)
