"""Labelled graphs of word hypotheses, and the word CRF's loss on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.context.words.crf import WordPotentials
from scenetext_torch.context.words.graph import WordGraph
from scenetext_torch.crf import Schedule
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.rectangles import coordinates
from scenetext_torch.ops.transfers import to_device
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
    def of(cls, graph: WordGraph, truth: Sequence[TrueWord]) -> Self:
        """From the graph of one image."""
        words = graph.words
        texts = words.texts if words.table.source.any() else None
        allowed = allowed_labels(coordinates(graph.rectangles.corners), texts, truth)
        weights = np.full(len(words), (len(words) + 20) ** -0.5, "f4")
        host = [*map(torch.from_numpy, (graph.edges, allowed, weights))]
        edges, *targets = to_device(host, graph.cues.device)
        return cls(graph.cues, edges, graph.pair_cues, *targets)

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
        return label_losses(beliefs, self.allowed) @ self.weights


def label_losses(log_beliefs: Tensor, allowed: Tensor) -> Tensor:
    return -log_beliefs.masked_fill(~allowed, -1e4).logsumexp(1)
