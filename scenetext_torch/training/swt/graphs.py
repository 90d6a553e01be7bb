"""Candidates with their edges and labels: all that learning the character CRF needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.crf import UNLABELLED
from scenetext_torch.data.truth import Truth
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import InfluenceField, Pairs
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.swt.candidates import HogCandidates
from scenetext_torch.training.matching import (
    NOTHING,
    Matches,
    count_characters,
    framed_overlaps,
    match,
)

_INSIDE = 0.6


@dataclass(frozen=True)
class LabelledGraphs:
    candidates: HogCandidates
    pairs: Pairs
    matches: Matches
    """Its `character` indices run through the whole batch."""
    characters: Tensor
    """How many true characters each image has."""

    @classmethod
    def of(cls, candidates: HogCandidates, truth: Truth, influence: InfluenceField) -> Self:
        """One image's graph."""
        found = to_device(candidates.only(Candidates), HOST)
        matches = match(found, truth)
        # Where a word's characters are only guessed, a candidate that fits none may still be one.
        if guessed := [word.quad for word in truth.words if word.characters is None]:
            inside = framed_overlaps(found.quads.detach().numpy(), np.stack(guessed))[1].max(1)
            matches.label[torch.from_numpy(inside > _INSIDE) & (matches.label == 0)] = UNLABELLED
        labels = matches, torch.tensor([count_characters(truth)])
        return cls(
            candidates, influence.join(candidates), *to_device(labels, candidates.image.device)
        )

    @classmethod
    def join(cls, graphs: Sequence[Self]) -> Self:
        candidates, pairs, matches = [], [], []
        images = nodes = characters = 0
        for graph in graphs:
            own, ends, found = graph.candidates, graph.pairs, graph.matches
            candidates.append(replace(own, image=own.image + images))
            pairs.append(replace(ends, first=ends.first + nodes, second=ends.second + nodes))
            shifted = torch.where(found.character == NOTHING, NOTHING, found.character + characters)
            matches.append(replace(found, character=shifted))
            images, nodes = images + graph.images, nodes + len(own)
            characters += int(graph.characters.sum())
        counts = torch.cat([graph.characters for graph in graphs])
        return cls(HogCandidates.join(candidates), Pairs.join(pairs), Matches.join(matches), counts)

    @property
    def images(self) -> int:
        return len(self.characters)

    @property
    def image_weights(self) -> Tensor:
        """The protocols average over images, so a page of text must not outvote ten signs."""
        return (self.characters + 10.0).reciprocal()
