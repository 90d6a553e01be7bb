"""The nodes and edges of the word CRF, with the cues that its potentials are made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
import torch
from rapidfuzz.distance import Indel
from torch import Tensor

from scenetext_torch.context.potentials import LearnedCandidates
from scenetext_torch.context.word_proposals import CutCues, Proposal
from scenetext_torch.detection.assembly import BoxMargin, enclose
from scenetext_torch.detection.words import WordHypothesis, mean_of_characters
from scenetext_torch.ops.boxes import iou
from scenetext_torch.ops.overlaps import polygon_overlaps
from scenetext_torch.reader.alphabet import UNKNOWN
from scenetext_torch.reader.language import Prior, odd_cases

_CHARACTER_CUES, _SHAPE_CUES, _READING_CUES = 5, 8, 17
NODE_CUES = _CHARACTER_CUES + len(CutCues._fields) + _SHAPE_CUES + _READING_CUES
PAIR_CUES = 12
_NEIGHBOURHOOD = 1.0
"""Words of one line are joined up to this many heights apart."""
_IMAGE_STRIDE = 1e6
"""Images lie this far apart in the spatial index."""
_CASELESS = frozenset("cosuvwxzCOSUVWXZ0Il1|")
"""Alone, each of these looks like another."""


@dataclass(frozen=True)
class WordGraph:
    """W rival words of a batch, and the E pairs that claim the same ink or lie side by side."""

    words: list[WordHypothesis]
    quads: np.ndarray
    """W×4×2, as they would be reported."""
    cues: Tensor
    """W×`NODE_CUES`. The first are differentiable in the characters."""
    edges: np.ndarray
    shared: np.ndarray
    """E: the share of the smaller word that lies in the other."""
    iou: np.ndarray
    pair_cues: Tensor
    """2×E×`PAIR_CUES`: as seen from each end."""

    @classmethod
    def of(
        cls,
        proposals: Sequence[Proposal],
        characters: Tensor,
        looks: Sequence[tuple[int, float]],
        margin: BoxMargin,
        prior: Prior | None,
    ) -> Self:
        """`characters` is `character_cues`. Each look has its image, and its share of the scale."""
        words = [replace(word, image=looks[word.image][0]) for word, _ in proposals]
        scale = np.array([looks[word.image][1] for word, _ in proposals])
        quads = np.reshape(
            [enclose(w.character_quads, w.direction, margin)[1] for w in words], (-1, 4, 2)
        )
        table = np.c_[
            np.reshape([cues for _, cues in proposals], (-1, len(CutCues._fields))) * _CUT_UNITS,
            _shape_cues(words, quads, scale),
            np.reshape([_reading_cues(word, prior) for word in words], (-1, _READING_CUES)),
        ]
        cues = torch.cat([mean_of_characters(characters, words), characters.new_tensor(table)], 1)
        edges, shared, overlap, pair_cues = _pairs(words, quads, scale)
        return cls(words, quads, cues, edges, shared, overlap, characters.new_tensor(pair_cues))


_CUT_UNITS = np.array(CutCues(True, True, 0.25, 0.25, 0.25, 1, 0.5, 0.5, 2, 2, 2, True))
"""They bring each cue to a size of about 1."""


def character_cues(found: LearnedCandidates, log_odds: Tensor) -> Tensor:
    """K×5, of the linked characters."""
    fill = (found.size[:, 1] / found.word_height).log().abs()
    sure, clutter = log_odds.clamp(max=10) / 4, found.clutter.clamp(-10, 10) / 4
    named = found.letter_logits.log_softmax(2).amax((1, 2))
    return torch.stack([sure, 4 * (-log_odds).sigmoid(), clutter, 2 * fill, named], 1)


def _shape_cues(
    words: Sequence[WordHypothesis], quads: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    along, down = (quads[:, [1, 3]] - quads[:, :1]).transpose(1, 0, 2) @ [1, 1j]
    length, height = np.abs(along).clip(1), np.abs(down).clip(1)
    count = np.array([max(1, len(word.rows)) for word in words])
    level = along / length
    cues = [
        1 / count,
        np.log(count) / 2,
        [not len(word.rows) for word in words],
        np.log(length / height / count),
        np.log(height / 24) / 2,
        level.real,
        np.abs(level.imag),
        2 * np.log(scale),
    ]
    return np.stack(cues, 1)


def _reading_cues(word: WordHypothesis, prior: Prior | None) -> list[float]:
    reading, text = word.reading, "".join(word.letters)
    if reading is None or not text:
        return [reading is not None] + [0] * (_READING_CUES - 1)
    assert word.letter_posterior is not None
    each = np.where(
        [c == UNKNOWN for c in text], reading.legibility, word.letter_confidence
    ).tolist()
    # The characters of one word share their posterior.
    posterior = math.prod(set(word.letter_posterior.tolist()))
    sure = math.prod(each) if math.isnan(posterior) else max(0, posterior)
    return [
        1,
        1,
        math.log((sure + 1e-4) / (1 - sure + 1e-4)) / 4,
        2 * min(each) - 1,
        2 * min(each[0], each[-1]) - 1,
        4 * sum(each) / len(each) - 3,
        4 * reading.legibility - 3,
        min(reading.text_odds, 10) / 4,
        max(reading.turned_odds, -10) / 4,
        2 * math.log((len(text) + 1) / (len(word.rows) + 1)),
        sum(map(str.isalpha, text)) / len(text),
        any(map(str.isalnum, text)),
        (not text[0].isalnum()) + 2 * (not text[-1].isalnum()),
        _CASELESS.issuperset(text),
        min(2, odd_cases(text)),
        UNKNOWN in text,
        prior(text) / (len(text) + 1) if prior else 0,
    ]


def _pairs(
    words: Sequence[WordHypothesis], quads: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    points = quads @ [1, 1j] + _IMAGE_STRIDE * np.reshape([word.image for word in words], (-1, 1))
    along, height = points[:, 1] - points[:, 0], np.abs(points[:, 3] - points[:, 0]).clip(1)
    length = np.abs(along).clip(1)
    reach = np.outer(along / length * height * _NEIGHBOURHOOD / 2, [-1, 1, 1, -1])
    shapes, grown = (
        shapely.polygons(np.stack([p.real, p.imag], 2)) for p in (points, points + reach)
    )
    near = polygon_overlaps(grown, grown)
    edges = np.stack(near[:2])[:, near.row < near.column]
    common, area = shapely.area(shapely.intersection(*shapes[edges])), (length * height)[edges]
    overlap, centre = iou(common, *area), points.mean(1)[edges]
    offset = (centre[::-1] - centre) / (along / length)[edges]
    texts = ["".join(word.letters) for word in words]
    pairs = [
        (texts[a], texts[b], words[a].reading is words[b].reading) for a, b in edges.T.tolist()
    ]
    spelled = [(a == b != "", Indel.normalized_similarity(a, b), same) for a, b, same in pairs]
    cues = [
        2 * common / area,
        2 * common / area[::-1],
        2 * overlap,
        overlap > 0.8,
        np.abs(offset.imag).clip(max=height[edges]) / height[edges] * 2,
        ((np.abs(offset.real) - length[edges].mean(0)) / height[edges]).clip(-2, 2),
        2 * np.log(height[edges] / height[edges][::-1]).clip(-1, 1),
        ((along / length)[edges[0]] * (along / length)[edges[1]].conj()).real,
        np.equal(*scale[edges]),
        *np.reshape(spelled, (-1, 3)).T,
    ]
    return edges, common / area.min(0), overlap, np.stack(np.broadcast_arrays(*cues), 2)
