"""The word CRF's graph: words that claim the same ink, or lie side by side, are joined."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Indel
from torch import Tensor

from scenetext_torch.context.words.cues import word_cues
from scenetext_torch.context.words.hypotheses import Hypotheses
from scenetext_torch.detection.assembly import BoxMargin, enclose
from scenetext_torch.ops.boxes import iou, paired_intersections
from scenetext_torch.ops.rectangles import Rectangles
from scenetext_torch.reader.language import Prior

PAIR_CUES = 21
_BESIDE, _LONE_BESIDE, _LONE_ABOVE = 0.5, 6.0, 2.0
"""How many heights a word reaches. A lone character needs more context, and reaches further."""
_LONE_RATIO = 2.0
"""It is joined to words of up to this many times its height, or this much lower."""
_SAME_INK = 0.45
"""The share of the smaller of two rivals that lies in the other."""
_SMALL_PRINT = 3.0
"""A word this many times lower than another may stand in its box, as under a logo."""
_SAME_ROW = 0.3
"""Other joined words overlap by this share of the lower one's height."""


@dataclass(frozen=True)
class WordGraph:
    """W rival words of a batch, and E pairs of them."""

    words: Hypotheses
    image: np.ndarray
    further: np.ndarray
    """Whether each comes from any pass but the first."""
    rectangles: Rectangles
    """As they would be reported."""
    cues: Tensor
    """W×`WORD_CUES`, differentiable in the characters."""
    edges: np.ndarray
    shared: np.ndarray
    """E: the share of the smaller word that lies in the other."""
    pair_cues: Tensor
    """2×E×`PAIR_CUES`: as seen from each end."""

    @cached_property
    def rivals(self) -> np.ndarray:
        """2×R: the pairs that claim the same ink, the closest last."""
        heights = self.rectangles.height[self.edges]
        same = (self.shared > _SAME_INK) & (heights.max(0) < _SMALL_PRINT * heights.min(0))
        return self.edges[:, same][:, self.shared[same].argsort(kind="stable")]

    @classmethod
    def of(
        cls,
        words: Hypotheses,
        characters: Tensor,
        image_of_pass: np.ndarray,
        margin: BoxMargin,
        prior: Prior | None,
    ) -> Self:
        """`characters` is `character_cues` of all candidates."""
        own_pass = words.linked.characters.image.numpy()[words.anchor]
        image = image_of_pass[own_pass]
        further, (corners, spans) = own_pass != image, words.outlines
        rectangles = enclose(corners, spans.lengths, words.direction, margin)[1]
        cues = word_cues(words, characters, rectangles, further, prior)
        edges, boxes = _neighbours(rectangles, image, _is_lone(words))
        shared, geometry = _geometry(rectangles, edges, boxes)
        one_pass, crowding = np.equal(*own_pass[edges]), np.log(np.bincount(edges.ravel())[edges])
        likeness, agreement = _likeness(words, edges), _agreement(words, edges)
        columns = np.broadcast_arrays(*geometry, one_pass, *agreement, *likeness, crowding / 2 - 1)
        pair_cues = cues.new_tensor(np.stack(columns, 2, dtype="f4"))
        return cls(words, image, further, rectangles, cues, edges, shared, pair_cues)


def _neighbours(
    rectangles: Rectangles, image: np.ndarray, lone: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """2×E edges, and 2×E×4: the other end's box, in the frame and the heights of each end."""
    reach = rectangles.extended(np.where(lone, _LONE_BESIDE, _BESIDE), lone * _LONE_ABOVE)
    edges = reach.near_pairs(image)
    boxes = rectangles.local_boxes(rectangles.corners[edges[::-1].ravel()], edges.ravel())
    boxes = boxes.reshape(2, -1, 4)
    top, bottom = boxes[..., 1], boxes[..., 3]
    common = bottom.clip(max=1) - top.clip(0)
    near = (common > _SAME_ROW * (bottom - top).clip(max=1)).all(0)
    alike = np.abs(np.log(np.divide(*rectangles.height[edges]))) < np.log(_LONE_RATIO)
    near &= _gap(rectangles, edges, boxes).min(0) < 3 * _BESIDE
    near |= lone[edges].any(0) & alike
    return edges[:, near], boxes[:, near]


def _is_lone(words: Hypotheses) -> np.ndarray:
    """Whether each is the only character of its line."""
    line = words.linked.grouping.line
    return np.bincount(line)[line[words.anchor]] == 1


def _gap(rectangles: Rectangles, edges: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """2×E, along each end's text and in its heights. It is negative where they overlap."""
    return np.maximum(boxes[..., 0] - rectangles.aspect[edges], -boxes[..., 2])


def _likeness(words: Hypotheses, edges: np.ndarray) -> list[np.ndarray]:
    """The differences in colour and stroke width, as between Pan et al.'s characters."""
    found, own = words.linked.characters, words.characters
    colour, width = (own.mean(v.numpy())[edges] for v in (found.colour, found.log_stroke_width))
    known = own.lengths[edges].all(0)
    return [4 * known * np.linalg.norm(colour[0] - colour[1], axis=1), 2 * known * np.ptp(width, 0)]


def _geometry(
    rectangles: Rectangles, edges: np.ndarray, boxes: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    height, length = rectangles.height[edges], rectangles.length[edges]
    area, aspect = length * height, rectangles.aspect[edges]
    own = np.stack(np.broadcast_arrays(0, 0, aspect, 1), 2)
    # Exact for words that are parallel or at right angles, and an upper bound for others.
    common = (paired_intersections(own, boxes) * height**2).min(0)
    overlap, (left, top, right, bottom) = iou(common, *area), boxes.transpose(2, 0, 1)
    return common / area.min(0), [
        2 * common / area,
        2 * common / area[::-1],
        2 * overlap,
        overlap > 0.8,
        2 * np.abs(top).clip(max=1),
        2 * np.abs(bottom - 1).clip(max=1),
        (gap := _gap(rectangles, edges, boxes)).clip(-2, 2),
        gap.clip(0, 8) / 4,
        np.maximum(top - 1, -bottom).clip(-1, 2),
        np.minimum(np.abs(left), np.abs(right - aspect)).clip(max=2),
        2 * np.log(height / height[::-1]).clip(-1, 1),
        np.divide(*rectangles.along[edges]).real,
    ]


def _agreement(words: Hypotheses, edges: np.ndarray) -> list[np.ndarray]:
    """Of the two texts. Words of one reading agree for no reason."""
    texts, count = np.array(words.texts, object), words.letters.lengths[edges]
    readings = np.array([*map(id, words.table.readings)], int)[words.reading]
    likeness = process.cpdist(*texts[edges].tolist(), scorer=Indel.normalized_similarity)
    likeness, one_reading = likeness * count.all(0), np.equal(*readings[edges])
    longer = (count - count[::-1]).clip(-2, 2) / 2
    return [likeness == 1, likeness, one_reading, (likeness == 1) & ~one_reading, longer]
