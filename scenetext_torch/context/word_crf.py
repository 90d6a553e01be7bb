"""The CRF over word hypotheses. Rivals for the same ink repel, and words that agree attract."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from scenetext_torch.context.word_graph import NODE_CUES, PAIR_CUES, WordGraph
from scenetext_torch.crf import Field
from scenetext_torch.detection.grouping import single_linkage
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.ops.layers import perceptron

NO_WORD, WORD, EXACT = LABELS = range(3)
"""A `WORD` has the right box. An `EXACT` one has the right text too or, unread, a close box."""
_EMBEDDING = 12
_SAME_INK = 0.45
"""Two words of which the smaller lies further in the other are never both reported."""


class WordPotentials(nn.Module):
    threshold: Tensor
    """The least confidence to report, without reading and with it."""

    def __init__(self) -> None:
        super().__init__()
        self.node = perceptron(NODE_CUES, 64, len(LABELS) + _EMBEDDING)
        self.pair = perceptron(PAIR_CUES + 2 * _EMBEDDING, 48, len(LABELS) ** 2)
        self.register_buffer("threshold", torch.full([2], 0.5))

    def forward(self, cues: Tensor, edges: Tensor, pair_cues: Tensor) -> Field:
        unary, embedding = self.node(cues).split([len(LABELS), _EMBEDDING], 1)
        ends = embedding[edges]
        forwards, back = self.pair(torch.cat([pair_cues, ends, ends.flip(0)], 2)).unflatten(
            2, (len(LABELS), -1)
        )
        # Each word has many neighbours, so one edge should start by saying little.
        return Field(unary, edges, (forwards + back.mT) / 4, edges.new_zeros(len(cues)), 1)


def chosen_words(graph: WordGraph, marginals: np.ndarray) -> list[WordHypothesis]:
    """Of the words that claim the same ink, the one with the best W×3 marginals; line by line."""
    worth, count = marginals @ LABELS, len(graph.words)
    ends = graph.edges[:, graph.shared > _SAME_INK]
    rank = (-worth).argsort(kind="stable").argsort()[ends]
    better, worse = np.where(rank[0] < rank[1], ends, ends[::-1])
    kept = np.ones(count, bool)
    # Each pass settles one more link of every chain of rivals, from its best end.
    while ((left := np.bincount(worse[kept[better]], minlength=count) == 0) != kept).any():
        kept = left
    line = np.array([word.line for word in graph.words], int)
    # Each look finds lines of its own. Those that share a word are one.
    same = (graph.iou > 0.7) & (marginals[graph.edges, NO_WORD] < 0.9).all(0)
    line = single_linkage(line.max(initial=0) + 1, line[graph.edges[:, same]])[line]
    words = [
        replace(
            word := graph.words[k],
            line=int(line[k]),
            confidence=float(1 - marginals[k, NO_WORD]),
            text_confidence=word.reading and float(marginals[k, EXACT]),
        )
        for k in np.flatnonzero(kept).tolist()
    ]
    return sorted(words, key=lambda word: (word.image, word.line))
