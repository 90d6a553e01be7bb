"""How each word protocol matches one image's detections with its truth."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Protocol

import numpy as np
import shapely
from numpy.typing import ArrayLike

from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.boxes import areas, iou, share
from scenetext_torch.ops.geometry import boxes_of, quads_of
from scenetext_torch.ops.overlaps import box_overlaps, grouped, largest, polygon_overlaps, polygons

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
    shapes, owner = _polygons(found), np.full(len(found), -1)
    row, column, common = polygon_overlaps(_polygons(lines), shapes)
    inside = share(common, shapely.area(shapes)[column])
    order = np.lexsort((-row, inside))  # A word's best line comes last, and so stays.
    order = order[inside[order] > 0.5]
    owner[column[order]] = row[order]
    words: list[Any] = list(compress(found, owner < 0))
    for index, members in grouped(owner):
        if index < 0:
            continue
        x, y = lines[index].quad[1] - lines[index].quad[0]
        axes = np.array([[x, y], [-y, x]]) / np.hypot(x, y)
        own = sorted((found[k] for k in members), key=lambda w: np.array(w.quad).mean(0) @ axes[0])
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
    row, column, common = box_overlaps(true_boxes, boxes)
    low, high = (
        np.minimum(true_boxes[row], boxes[column]),
        np.maximum(true_boxes[row], boxes[column]),
    )
    match = share(common, (high[:, 2:] - low[:, :2]).prod(-1))
    precision, recall = largest(match, column, len(boxes)), largest(match, row, len(true_boxes))
    return MatchCounts(precision.mean(), 1, recall.mean(), 1)


def match_areas(truth: Sequence[TrueWord], found: Sequence[Found], *, deteval: bool) -> MatchCounts:
    """One-to-one, split and merged matches. DetEval adds rules on touching, and rounds."""
    true_boxes, boxes, ignored, dropped = _boxes(truth, found)
    row, column, common = box_overlaps(true_boxes, boxes)
    recall, precision = share(common, areas(true_boxes)[row]), share(common, areas(boxes)[column])
    free_truth, free_found = ~ignored, ~dropped

    def counts(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.bincount(row[pairs], None, len(truth)), np.bincount(
            column[pairs], None, len(found)
        )

    def reaches(parts: np.ndarray, needed: float) -> bool:
        total = sum(parts.tolist())
        return (round(total, 4) if deteval else total) >= needed

    touch, fits = (
        free_truth[row] & free_found[column],
        (recall >= AREA_RECALL) & (precision >= AREA_PRECISION),
    )
    (truth_touches, found_touches), (truth_fits, found_fits) = counts(touch), counts(fits)
    single = fits & touch & (truth_fits[row] == 1) & (found_fits[column] == 1)
    if deteval:
        single &= (truth_touches[row] == 1) & (found_touches[column] == 1)
    free_truth[row[single]] = free_found[column[single]] = False
    recall_credit = precision_credit = float(single.sum())

    for word, pairs in grouped(row):
        if free_truth[word] and (truth_touches[word] >= 2 or not deteval):
            pieces = pairs[free_found[column[pairs]] & (precision[pairs] >= AREA_PRECISION)]
            if reaches(recall[pieces], AREA_RECALL):
                credit = 1 if deteval and len(pieces) == 1 else SPLIT_CREDIT
                recall_credit += credit
                precision_credit += credit * len(pieces)
                free_truth[word] = free_found[column[pieces]] = False

    for word, pairs in grouped(column):
        if free_found[word] and (found_touches[word] >= 2 or not deteval):
            pieces = pairs[free_truth[row[pairs]] & (recall[pairs] >= AREA_RECALL)]
            if reaches(precision[pieces], AREA_PRECISION):
                recall_credit += len(pieces)
                precision_credit += 1
                free_truth[row[pieces]] = False
    return MatchCounts(precision_credit, (~dropped).sum(), recall_credit, (~ignored).sum())


def match_polygons(
    truth: Sequence[TrueWord], found: Sequence[Found], *, spelling: bool
) -> MatchCounts:
    owner, counted = pair_polygons(truth, found, spelling=spelling)
    hits = int((owner >= 0).sum())
    return MatchCounts(hits, counted.sum(), hits, sum(not word.ignored for word in truth))


def pair_polygons(
    truth: Sequence[TrueWord], found: Sequence[Found], *, spelling: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The true word of each detection, or −1, and which detections are counted at all.

    Each true word takes the first free detection with IoU over 0.5 and, with `spelling`, its text.
    """
    true_shapes, shapes = _polygons(truth), _polygons(found)
    row, column, common = polygon_overlaps(true_shapes, shapes)
    true_areas, found_areas = shapely.area(true_shapes)[row], shapely.area(shapes)[column]
    ignored = np.array([word.ignored for word in truth], dtype=bool)[row]
    counted = largest(share(common, found_areas) * ignored, column, len(found)) <= 0.5
    close = (iou(common, true_areas, found_areas) > 0.5) & ~ignored & counted[column]
    owner, taken = np.full(len(found), -1), -1
    for true, own in zip(row[close].tolist(), column[close].tolist(), strict=True):
        same = not spelling or (truth[true].text or "").lower() == (found[own].text or "").lower()
        if true != taken and owner[own] < 0 and same:
            owner[own] = taken = true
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
    _, column, common = box_overlaps(true_boxes[ignored], boxes)
    inside = largest(share(common, areas(boxes)[column]), column, len(boxes))
    return true_boxes, boxes, ignored, inside > AREA_PRECISION


def _polygons(words: Sequence[Found]) -> np.ndarray:
    return polygons(np.array([word.quad for word in words]))
