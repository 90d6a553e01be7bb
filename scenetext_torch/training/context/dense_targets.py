"""What the context network should give for a labelled crop, and the loss against it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.context.backbone import SMALL_TEXT, TYPICAL_HEIGHT, DenseMaps
from scenetext_torch.data.truth import IGNORED, TEXT, Sample, TrueWord, Truth
from scenetext_torch.ops.compiled import compiled
from scenetext_torch.ops.geometry import quads_of, sides
from scenetext_torch.ops.transfers import to_device

_LEGIBLE = 5.0
"""Below this height in pixels, only the mark of small text is asked for."""
_VISIBLE = 2.2
_STRAIGHT = 0.35
"""A word is curved if its first and last characters differ by more radians."""
_NEAR_TEXT_WEIGHT = 3.0
"""The gaps between words and characters are few pixels, and they decide the result."""


class DenseTargets(NamedTuple):
    """Laid out as `DenseMaps` is. A weight of 0 marks what the labels do not tell."""

    strokes: Tensor
    stroke_weights: Tensor
    heatmaps: Tensor
    heatmap_weights: Tensor
    pose: Tensor
    pose_weights: Tensor


def dense_targets(truth: Truth, height: int, width: int) -> DenseTargets:
    strokes, stroke_weights = np.zeros((height, width), "f4"), np.ones((height, width), "f4")
    heatmaps = np.zeros((3, height // 2, width // 2), "f4")
    heatmap_weights = np.ones_like(heatmaps)
    pose = np.zeros((3, height // 4, width // 4), "f4")
    pose_weights = np.zeros_like(pose)

    words = [
        (part, *_measure(part.quad))
        for word in truth.words
        for part in _straight_parts(word)
        if (part.quad.max(0) > 0).all() and (part.quad.min(0) < (width, height)).all()
    ]
    for word, _, tall, _ in words:
        if not word.ignored:
            # Large words have many pixels, and must not drown the small ones.
            weight = min(1.5, max(0.15, TYPICAL_HEIGHT / tall))
            near = _inset(word.quad, -0.4 * tall, -0.2 * tall)
            for plane in heatmap_weights[:2]:
                _fill(plane, near, 2, _NEAR_TEXT_WEIGHT * weight)
            _fill(stroke_weights, near, 1, 2 * weight)
    if truth.mask is not None:
        strokes[truth.mask == TEXT] = 1
        stroke_weights[truth.mask == IGNORED] = 0
    for word, long, tall, angle in words:
        around = _inset(word.quad, -0.1 * tall - 1, -0.1 * tall - 1)
        unknown = word.ignored or tall < _LEGIBLE
        if unknown or truth.mask is None or word.characters is None:
            _fill(stroke_weights, around, 1, 0)
        if unknown:
            _fill(heatmap_weights[0], around, 2, 0)
        if unknown or word.characters is None:
            _fill(heatmap_weights[1], around, 2, 0)
        if word.ignored or tall < _VISIBLE or SMALL_TEXT <= tall < 1.3 * SMALL_TEXT:
            _fill(heatmap_weights[2], around, 2, 0)
        elif tall < SMALL_TEXT:
            _fill(heatmaps[2], around, 2, 1)
        if unknown:
            continue
        _fill(heatmaps[0], _inset(word.quad, min(0.18 * tall, 0.25 * long), 0.25 * tall), 2, 1)
        _mark_characters(heatmaps[1], word, tall)
        values = np.cos(2 * angle), np.sin(2 * angle), np.log(tall / TYPICAL_HEIGHT)
        for plane, weights, value in zip(pose, pose_weights, values, strict=True):
            _fill(plane, around, 4, value)
            _fill(weights, around, 4, min(1, TYPICAL_HEIGHT / tall))
    planes = strokes[None], stroke_weights[None], heatmaps, heatmap_weights, pose, pose_weights
    return DenseTargets(*map(torch.from_numpy, planes))


def batch_targets(crops: Sequence[Sample]) -> DenseTargets:
    """In half precision, to halve what the workers send."""
    parts = [dense_targets(crop.truth, *crop.image.shape[1:]) for crop in crops]
    return DenseTargets(
        *(torch.stack([own.half() for own in maps]) for maps in zip(*parts, strict=True))
    )


def dense_losses(evidence: DenseMaps, targets: DenseTargets) -> dict[str, Tensor]:
    targets = DenseTargets(*(own.float() for own in to_device(targets, evidence.pose.device)))
    direction, height = (evidence.pose - targets.pose).split([2, 1], 1)
    # Most text is level, and an absolute error would pull the sine to its median of 0.
    error = torch.cat([2 * direction.square(), height.abs()], 1)
    kernel, centres, small = _mask_loss(
        evidence.heatmaps, targets.heatmaps, targets.heatmap_weights
    )
    return {
        "strokes": _mask_loss(evidence.strokes, targets.strokes, targets.stroke_weights)[0],
        "kernel": kernel,
        "centres": centres,
        "small": small,
        "pose": (error * targets.pose_weights).sum() / targets.pose_weights.sum().clamp(min=1),
    }


def _mask_loss(logits: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy plus Dice, for each channel."""
    logits, over = logits.contiguous(), (0, 2, 3)
    entropy = functional.binary_cross_entropy_with_logits(logits, target, weights, reduction="none")
    found = logits.sigmoid() * weights
    total = found.sum(over) + (target * weights).sum(over)
    return 3 * entropy.mean(over) + 1 - (2 * (found * target).sum(over) + 50) / (total + 50)


def _straight_parts(word: TrueWord) -> list[TrueWord]:
    """A word on an arc in threes of characters, whose kernels overlap. Any other stays whole."""
    quads = word.characters
    if quads is None or len(quads) < 3 or not word.tight:
        return [word]
    first, last = (np.angle((quad[1] - quad[0]) @ [1, 1j]) for quad in quads[[0, -1]])
    if np.cos(last - first) > np.cos(_STRAIGHT):
        return [word]
    parts = []
    for three in (quads[k : k + 3] for k in range(len(quads) - 2)):
        x, y = (three[:, 1] - three[:, 0]).sum(0)
        axes = np.array([[x, y], [-y, x]]) / np.hypot(x, y)
        points = three.reshape(-1, 2) @ axes.T
        quad = quads_of([*points.min(0), *points.max(0)]) @ axes
        parts.append(replace(word, quad=quad, characters=three))
    return parts


def _measure(quad: np.ndarray) -> tuple[float, float, float]:
    """A quadrilateral's length, its height across that, and its angle."""
    along = (quad[1] - quad[0] + quad[2] - quad[3]) / 2
    return *sides(quad), float(np.arctan2(along[1], along[0]))


def _inset(quads: np.ndarray, ends: float | np.ndarray, edges: float | np.ndarray) -> np.ndarray:
    """…×4×2 quadrilaterals, with their ends and their long sides moved inwards by some pixels."""
    along, down = quads[..., [1, 0, 3, 2], :] - quads, quads[..., [3, 2, 1, 0], :] - quads
    along, down = (v / np.linalg.norm(v, axis=-1, keepdims=True).clip(1e-3) for v in (along, down))
    return quads + along * ends + down * edges


def _mark_characters(plane: np.ndarray, word: TrueWord, tall: float) -> None:
    if word.characters is None:
        return
    quads = word.characters
    wide = np.linalg.norm(quads[:, 1] - quads[:, 0], axis=1)[:, None, None]
    high = np.linalg.norm(quads[:, 3] - quads[:, 0], axis=1)[:, None, None]
    # Even a thin letter keeps a centre that is wide enough to be found.
    kept = np.maximum(wide * (0.45 if word.tight else 0.4), 0.14 * tall)
    kept_high = np.maximum(high * (0.56 if word.tight else 0.48), 0.14 * tall)
    _fill(plane, _inset(quads, (wide - kept) / 2, (high - kept_high) / 2), 2, 1)
    # A full stop or a dash may lie between the cells' centres.
    cells = (quads.mean(1)[:, ::-1] // 2).astype(int)
    plane[*cells[((cells >= 0) & (cells < plane.shape)).all(1)].T] = 1


def _fill(plane: np.ndarray, quads: np.ndarray, stride: int, value: float) -> None:
    """Sets the cells of a strided map whose centres lie in any of some convex quadrilaterals."""
    _fill_cells(plane, np.asarray(quads, float).reshape(-1, 4, 2) / stride - 0.5, float(value))


@compiled
def _fill_cells(plane: np.ndarray, quads: np.ndarray, value: float) -> None:
    for quad in quads:
        xs, ys = quad[:, 0], quad[:, 1]
        for y in range(max(0, int(ys.min())), min(plane.shape[0], int(ys.max()) + 1)):
            for x in range(max(0, int(xs.min())), min(plane.shape[1], int(xs.max()) + 1)):
                least = most = 0.0
                for k in range(4):
                    cross = (xs[k - 1] - xs[k]) * (y - ys[k]) - (ys[k - 1] - ys[k]) * (x - xs[k])
                    least, most = min(least, cross), max(most, cross)
                if least == 0 or most == 0:
                    plane[y, x] = value
