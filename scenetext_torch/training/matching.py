"""Which true character, word and line each candidate is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.crf import UNLABELLED
from scenetext_torch.data.truth import TrueWord, Truth
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.grouping import single_linkage
from scenetext_torch.metrics.matching import Found, pair_polygons
from scenetext_torch.ops.boxes import areas, iou, paired_intersections, share
from scenetext_torch.ops.containers import TensorTable

NOTHING = -1
COVERS = 0.5
"""The IoU at which a candidate covers a true character."""
_CELL_FILL = 0.6
"""A character's box fills about this share of its cell in the word, so IoUs are scaled up."""


@dataclass(frozen=True)
class Matches(TensorTable):
    """For N candidates of one image. Indices are `NOTHING` where one covers no character."""

    label: Tensor
    """1 for one candidate per true character, 0 for clutter, and `UNLABELLED` for the rest."""
    character: Tensor
    word: Tensor
    line: Tensor


def true_characters(word: TrueWord) -> np.ndarray:
    """K×4×2. A word without them is cut evenly, by its text or else by its aspect ratio."""
    if word.characters is not None:
        return word.characters
    length, height = np.linalg.norm(word.quad[[1, 3]] - word.quad[0], axis=1)
    count = len(word.text or "") or max(1, round(length / max(height, 1) / 0.65))
    steps = np.linspace(0, 1, count + 1)[:, None]
    top, bottom = (a + steps * (b - a) for a, b in (word.quad[[0, 1]], word.quad[[3, 2]]))
    return np.stack([top[:-1], top[1:], bottom[1:], bottom[:-1]], 1)


def count_characters(truth: Truth) -> int:
    return sum(len(true_characters(word)) for word in truth.words if not word.ignored)


def match(candidates: Candidates, truth: Truth, as_good: float = 0.85) -> Matches:
    """On the host. Candidates whose IoU is within `as_good` of a character's best are all right."""
    quads = candidates.quads.detach().numpy()
    words = [word for word in truth.words if not word.ignored]
    label = np.zeros(len(quads), int)
    character, word, line = np.full((3, len(quads)), NOTHING)
    if ignored := [word.quad for word in truth.words if word.ignored]:
        label[framed_overlaps(quads, np.stack(ignored))[1].max(1) > 0.4] = UNLABELLED
    if words and len(quads):
        cells = [true_characters(word) for word in words]
        owner = np.arange(len(words)).repeat([len(part) for part in cells])
        fill = np.array([1 if w.tight and w.characters is not None else _CELL_FILL for w in words])
        quality = framed_overlaps(quads, np.concatenate(cells))[0] / fill[owner]
        nearest, best = quality.argmax(1), quality.max(1)
        covers = best > COVERS
        character[covers], word[covers] = nearest[covers], owner[nearest[covers]]
        line[covers] = true_lines(words)[word[covers]]
        label[covers] = UNLABELLED
        # Of a character's good candidates, the CRF is asked for the best recognised.
        good = np.flatnonzero(covers & (best >= as_good * quality.max(0)[nearest]))
        good = good[candidates.distance.detach().numpy()[good].argsort()]
        label[good[np.unique(nearest[good], return_index=True)[1]]] = 1
    return Matches(*map(torch.from_numpy, (label, character, word, line)))


def right_words(truth: Sequence[TrueWord], words: Sequence[Found]) -> tuple[np.ndarray, np.ndarray]:
    """Which words lie on a true one, and which can be judged: a line's label cannot tell."""
    known = [replace(word, ignored=word.ignored or word.line) for word in truth]
    owner, counted = pair_polygons(known, words, spelling=False)
    return owner >= 0, counted


def framed_overlaps(quads: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """N×T IoUs, and shares of each quad inside, between boxes drawn along each true quad."""
    frames = _frames(true)
    seen, own = np.einsum("ncd,tkd->cntk", quads, frames), np.einsum("tcd,tkd->ctk", true, frames)
    boxes, true_boxes = (np.concatenate([c.min(0), c.max(0)], -1) for c in (seen, own))
    common = paired_intersections(boxes, true_boxes)
    return iou(common, areas(boxes), areas(true_boxes)), share(common, areas(boxes))


def true_lines(words: list[TrueWord]) -> np.ndarray:
    """A line for each word. No set labels them: words join that are parallel, level and close."""
    quads = np.stack([word.quad for word in words])
    frames, centres = _frames(quads), quads.mean(1)
    length, height = np.ptp(np.einsum("wcd,wkd->cwk", quads, frames), axis=0).T
    along, across = np.abs(np.einsum("vwd,vkd->kvw", centres - centres[:, None], frames))
    taller, lower = np.maximum.outer(height, height), np.minimum.outer(height, height)
    joined = (
        (np.abs(frames[:, 0] @ frames[:, 0].T) > 0.95)
        & (across < 0.4 * taller)
        & (along - np.add.outer(length, length) / 2 < 1.5 * taller)
        & (lower > 0.45 * taller)
    )
    return single_linkage(len(words), np.stack(joined.nonzero()))


def _frames(quads: np.ndarray) -> np.ndarray:
    """T×2×2: unit vectors along and down each quad."""
    along = quads[:, 1] - quads[:, 0] + quads[:, 2] - quads[:, 3] + (1e-6, 0)
    x, y = (along / np.linalg.norm(along, axis=1, keepdims=True)).T
    return np.stack([x, y, -y, x], 1).reshape(-1, 2, 2)
