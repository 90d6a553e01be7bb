"""Candidates with their edges and labels: all that learning the character CRF needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from scenetext_torch.data.truth import Truth
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import InfluenceField, Pairs
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.training.matching import NOTHING, Matches, count_characters, match


@dataclass(frozen=True)
class LabelledGraphs:
    candidates: Candidates
    pairs: Pairs
    matches: Matches
    """Its `character` indices run through the whole batch."""
    characters: Tensor
    """How many true characters each image has."""

    @classmethod
    def of(cls, candidates: Candidates, truth: Truth, influence: InfluenceField) -> Self:
        """One image's graph."""
        labels = match(to_device(candidates, HOST), truth), torch.tensor([count_characters(truth)])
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
        return cls(Candidates.join(candidates), Pairs.join(pairs), Matches.join(matches), counts)

    @property
    def images(self) -> int:
        return len(self.characters)

    @property
    def image_weights(self) -> Tensor:
        """The protocols average over images, so a page of text must not outvote ten signs."""
        return (self.characters + 10.0).reciprocal()
