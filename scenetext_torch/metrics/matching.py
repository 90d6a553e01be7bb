"""How each word protocol matches one image's detections with its truth."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Protocol

import numpy as np
import shapely
from numpy.typing import ArrayLike

from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.boxes import areas, intersections, iou, share
from scenetext_torch.ops.geometry import boxes_of, quads_of

AREA_RECALL, AREA_PRECISION, SPLIT_CREDIT = 0.8, 0.4, 0.8


class Found(Protocol):
    """A detected word, from any detector."""

    @property
    def box(self) -> ArrayLike: ...

    @property
    def quad(self) -> ArrayLike: ...

    @property
    def text(self) -> str | None: ...


class MatchCounts(NamedTuple):
    """Credits and their denominators, to be summed over images."""

    precision_credit: float
    detections: float
    recall_credit: float
    truths: float

    @classmethod
    def total(cls, counts: Iterable["MatchCounts"]) -> "MatchCounts":
        return cls(*np.reshape(list(counts), (-1, 4)).sum(0, dtype=float).tolist())

    def metrics(self) -> dict[str, float]:
        precision, recall = share(np.array(self[::2], float), np.array(self[1::2], float))
        f = share(2 * precision * recall, precision + recall)
        return {"precision": float(precision), "recall": float(recall), "f": float(f)}


class Joined(NamedTuple):
    """The words that were found in one labelled line."""

    box: np.ndarray
    quad: np.ndarray
    text: str
    confidence: float


def count_matches(protocol: str, truth: Sequence[TrueWord], found: Sequence[Found]) -> MatchCounts:
    """One image under one protocol."""
    return MatchCounts(*map(float, WORD_PROTOCOLS[protocol](truth, joined_on_lines(truth, found))))


def joined_on_lines(truth: Sequence[TrueWord], found: Sequence[Found]) -> list[Any]:
    """Words that lie mostly in a label of a whole line count as one detection."""
    lines = [word for word in truth if word.line]
    if not lines or not found:
        return list(found)
    inside = share(
        _shared_areas(_polygons(lines), shapes := _polygons(found)), shapely.area(shapes)
    )
    owner = np.where(inside.max(0) > 0.5, inside.argmax(0), -1)
    words: list[Any] = list(compress(found, owner < 0))
    for index in np.unique(owner[owner >= 0]):
        x, y = lines[index].quad[1] - lines[index].quad[0]
        axes = np.array([[x, y], [-y, x]]) / np.hypot(x, y)
        own = sorted(
            compress(found, owner == index), key=lambda w: np.array(w.quad).mean(0) @ axes[0]
        )
        points = np.concatenate([word.quad for word in own]) @ axes.T
        quad = quads_of([*points.min(0), *points.max(0)]) @ axes
        text = " ".join(word.text or "" for word in own)
        sure = max(getattr(word, "confidence", 1) for word in own)
        words.append(Joined(boxes_of(quad)[0], quad, text, sure))
    return words


def match_icdar2003(truth: Sequence[TrueWord], found: Sequence[Found]) -> MatchCounts:
    """Mean best match, as one vote per image. An image with no word at all has no vote."""
    true_boxes, boxes, ignored, dropped = _boxes(truth, found)
    true_boxes, boxes = true_boxes[~ignored], boxes[~dropped]
    if not len(true_boxes) or not len(boxes):
        return MatchCounts(0, len(true_boxes) + len(boxes) > 0, 0, len(true_boxes) > 0)
    low = np.minimum(true_boxes[:, None, :2], boxes[:, :2])
    high = np.maximum(true_boxes[:, None, 2:], boxes[:, 2:])
    match = share(intersections(true_boxes, boxes), (high - low).prod(-1))
    return MatchCounts(match.max(0).mean(), 1, match.max(1).mean(), 1)


def match_areas(truth: Sequence[TrueWord], found: Sequence[Found], *, deteval: bool) -> MatchCounts:
    """One-to-one, split and merged matches. DetEval adds rules on touching, and rounds."""
    true_boxes, boxes, ignored, dropped = _boxes(truth, found)
    common = intersections(true_boxes, boxes)
    recall, precision = share(common, areas(true_boxes)[:, None]), share(common, areas(boxes))
    free_truth, free_found = ~ignored, ~dropped
    touch = (common > 0) & free_truth[:, None] & free_found
    truth_touches, found_touches = touch.sum(1), touch.sum(0)

    def reaches(parts: np.ndarray, needed: float) -> bool:
        total = sum(parts.tolist())
        return (round(total, 4) if deteval else total) >= needed

    fits = (recall >= AREA_RECALL) & (precision >= AREA_PRECISION)
    single = fits & touch & (fits.sum(1) == 1)[:, None] & (fits.sum(0) == 1)
    if deteval:
        single &= (truth_touches == 1)[:, None] & (found_touches == 1)
    free_truth, free_found = free_truth & ~single.any(1), free_found & ~single.any(0)
    recall_credit = precision_credit = float(single.sum())

    for row in np.flatnonzero(free_truth & ((truth_touches >= 2) | (not deteval))):
        pieces = free_found & (precision[row] >= AREA_PRECISION)
        if reaches(recall[row, pieces], AREA_RECALL):
            credit = 1 if deteval and pieces.sum() == 1 else SPLIT_CREDIT
            recall_credit += credit
            precision_credit += credit * pieces.sum()
            free_truth[row], free_found[pieces] = False, False

    for column in np.flatnonzero(free_found & ((found_touches >= 2) | (not deteval))):
        pieces = free_truth & (recall[:, column] >= AREA_RECALL)
        if reaches(precision[pieces, column], AREA_PRECISION):
            recall_credit += pieces.sum()
            precision_credit += 1
            free_truth[pieces] = False
    return MatchCounts(precision_credit, (~dropped).sum(), recall_credit, (~ignored).sum())


def match_polygons(
    truth: Sequence[TrueWord], found: Sequence[Found], *, spelling: bool
) -> MatchCounts:
    owner, counted = pair_polygons(truth, found, spelling=spelling)
    hits = (owner >= 0).sum()
    return MatchCounts(hits, counted.sum(), hits, sum(not word.ignored for word in truth))


def pair_polygons(
    truth: Sequence[TrueWord], found: Sequence[Found], *, spelling: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The true word of each detection, or −1, and which detections are counted at all.

    Each true word takes the first free detection with IoU over 0.5 and, with `spelling`, its text.
    """
    true_shapes, shapes = _polygons(truth), _polygons(found)
    common = _shared_areas(true_shapes, shapes)
    true_areas, found_areas = shapely.area(true_shapes), shapely.area(shapes)
    ignored = np.array([word.ignored for word in truth], dtype=bool)
    free = share(common[ignored], found_areas).max(0, initial=0) <= 0.5
    counted, owner = free.copy(), np.full(len(found), -1)
    close = iou(common, true_areas[:, None], found_areas) > 0.5

    for row in np.flatnonzero(~ignored).tolist():
        for column in np.flatnonzero(close[row] & free).tolist():
            if (
                not spelling
                or (truth[row].text or "").lower() == (found[column].text or "").lower()
            ):
                free[column], owner[column] = False, row
                break
    return owner, counted


WORD_PROTOCOLS: dict[str, Callable[[Sequence[TrueWord], Sequence[Found]], MatchCounts]] = {
    "icdar2003": match_icdar2003,
    "deteval": partial(match_areas, deteval=True),
    "icdar2013": partial(match_areas, deteval=False),
    "iou": partial(match_polygons, spelling=False),
    "end_to_end": partial(match_polygons, spelling=True),
}


def _boxes(
    truth: Sequence[TrueWord], found: Sequence[Found]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """True and found boxes, the truths to ignore, and the detections that lie on those."""
    true_boxes, boxes = (
        np.array([word.box for word in words], dtype=float).reshape(-1, 4)
        for words in (truth, found)
    )
    ignored = np.array([word.ignored for word in truth], dtype=bool)
    inside = share(intersections(true_boxes[ignored], boxes), areas(boxes))
    return true_boxes, boxes, ignored, inside.max(0, initial=0) > AREA_PRECISION


def _shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    common = np.zeros((len(first), len(second)))
    rows, columns = shapely.STRtree(second).query(first)
    common[rows, columns] = shapely.area(shapely.intersection(first[rows], second[columns]))
    return common


def _polygons(words: Sequence[Found]) -> np.ndarray:
    corners = np.array([word.quad for word in words], dtype=float).reshape(-1, 4, 2)
    return shapely.make_valid(shapely.polygons(corners))
