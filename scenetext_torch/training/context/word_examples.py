"""Labelled graphs of word hypotheses, and the word CRF's loss on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.context.word_crf import WordPotentials
from scenetext_torch.context.word_graph import WordGraph
from scenetext_torch.crf import Schedule
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.training.context.word_labels import allowed_labels


@dataclass(frozen=True)
class WordExample:
    cues: Tensor
    edges: Tensor
    pair_cues: Tensor
    allowed: Tensor
    """W×3: the labels that each word may have."""
    weights: Tensor
    """W: a page counts for more than a sign, but not by as much as it has more words."""

    @classmethod
    def of(cls, graph: WordGraph, truths: Sequence[Sequence[TrueWord]]) -> Self:
        image = np.array([word.image for word in graph.words], int)
        allowed = np.zeros((len(image), 3), bool)
        for index, truth in enumerate(truths):
            rows = np.flatnonzero(image == index)
            allowed[rows] = allowed_labels([graph.words[k] for k in rows], graph.quads[rows], truth)
        weights = (np.bincount(image)[image] + 20.0).astype("f4") ** -0.5
        own = (torch.from_numpy(a).to(graph.cues.device) for a in (graph.edges, allowed, weights))
        edges, allowed, weights = own
        return cls(graph.cues, edges, graph.pair_cues, allowed, weights)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.cues) for part in parts[:-1])]).tolist()
        return cls(
            torch.cat([part.cues for part in parts]),
            torch.cat([part.edges + start for part, start in zip(parts, starts, strict=True)], 1),
            torch.cat([part.pair_cues for part in parts], 1),
            torch.cat([part.allowed for part in parts]),
            torch.cat([part.weights for part in parts]),
        )

    def loss(self, potentials: WordPotentials, schedule: Schedule, noise: float = 0) -> Tensor:
        """Minus the log of each word's belief in its allowed labels, through the iterations."""
        cues = self.cues + noise * torch.randn_like(self.cues)
        beliefs = schedule(potentials(cues, self.edges, self.pair_cues)).log_nodes
        return -beliefs.masked_fill(~self.allowed, -1e4).logsumexp(1) @ self.weights
