"""Learned terms beside the paper's potentials, and learned links. All are free of scale."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import Pairs
from scenetext_torch.ops.layers import perceptron

PATH_POINTS = 8
_EMBEDDING = 16
_PAIR_FEATURES = 20
_PART = 16_384
"""Pairs in one pass. The hidden layers of more would leave a processor's cache."""


@dataclass(frozen=True)
class LearnedCandidates(Candidates):
    view: Tensor
    """The view that each was found in."""
    word_height: Tensor
    """Of the word around it, by the network, in the image's pixels."""
    log_height_in_view: Tensor
    """The same in its view's pixels, as the logarithm of its ratio to a typical height."""
    evidence: Tensor
    """N×F: the network's features there, and its shape against the word's height."""
    letter_logits: Tensor
    """N×2×A."""
    upside_down: Tensor
    clutter: Tensor
    """These three are the recogniser's `Recognition`."""

    @property
    def reach(self) -> Tensor:
        """An i or a full stop has the influence of a letter of its word."""
        return self.size.maximum(torch.stack([0.5 * self.word_height, 1.3 * self.word_height], 1))


@dataclass(frozen=True)
class Terms:
    unary: Tensor
    """N×2."""
    pairwise: Tensor
    """E×2×2."""
    same_word: Tensor
    same_line: Tensor
    """E logits."""


class LearnedTerms(nn.Module):
    def __init__(self, evidence: int) -> None:
        super().__init__()
        self.node = perceptron(evidence, 48, 1 + _EMBEDDING)
        self.pair = perceptron(_PAIR_FEATURES + 2 * _EMBEDDING, 64, 4)

    def forward(self, candidates: LearnedCandidates, pairs: Pairs, kernel: Tensor) -> Terms:
        """`kernel` is E×2×8: the text kernel's logit along each pair, in each end's view."""
        score, embedding = self.node(candidates.evidence).split([1, _EMBEDDING], 1)
        features, scores = _pair_features(candidates, pairs, kernel), []
        for own, ends in zip(features.split(_PART), pairs.edges.split(_PART, 1), strict=True):
            one, other = embedding[ends]
            scores.append(self.pair(torch.cat([own, (one + other) / 2, (one - other).abs()], 1)))
        both, mixed, same_word, same_line = torch.cat(scores).unbind(1)
        pairwise = torch.stack([torch.zeros_like(both), mixed, mixed, both], 1).view(-1, 2, 2)
        # Each candidate has many neighbours, so one edge should start by saying little.
        return Terms(nn.functional.pad(score, (1, 0)), pairwise / 2, same_word, same_line)


def _pair_features(candidates: LearnedCandidates, pairs: Pairs, kernel: Tensor) -> Tensor:
    """E×20, the same from either end."""
    ends = pairs.edges
    size, heights = candidates.size[ends], candidates.word_height[ends]
    offset = pairs.offset.abs() / heights.mean(0)[:, None]
    gap = offset - size.mean(0) / heights.mean(0)[:, None]
    logs = torch.stack([heights.log(), size[..., 1].log(), candidates.log_stroke_width[ends]], 2)
    colour, direction = candidates.colour[ends], candidates.direction[ends]
    lowest = kernel.amin(2) / 4
    columns = [
        pairs.shared,
        4 * ((colour[0] - colour[1]).square().sum(1) + 1e-6).sqrt(),
        4 * (1 - direction.prod(0).sum(1).abs()),
        (candidates.view[pairs.first] != candidates.view[pairs.second]).to(kernel.dtype),
        lowest.amin(1),
        lowest.amax(1),
        kernel.mean((1, 2)) / 4,
        kernel[..., 0].minimum(kernel[..., -1]).mean(1) / 4,
    ]
    columns += _spacing(candidates, pairs, gap[:, 0], (offset[:, 1] < 0.4) & (pairs.shared < 0.3))
    return torch.cat([offset, 2 * gap, 2 * (logs[0] - logs[1]).abs(), torch.stack(columns, 1)], 1)


def _spacing(candidates: Candidates, pairs: Pairs, gap: Tensor, level: Tensor) -> list[Tensor]:
    """A gap against the others of its line, as in the paper's rule for breaking words."""
    ends, count = pairs.edges, len(candidates)
    step = candidates.centre[ends.flip(0)] - candidates.centre[ends]
    side = 2 * ends + ((step * candidates.direction[ends]).sum(2) > 0)
    gaps = torch.where(level, gap, 1).repeat(2)
    nearest = gap.new_ones(2 * count).scatter_reduce(0, side.flatten(), gaps, "amin")
    tightest = nearest.view(count, 2).amin(1)
    weights = level.to(gap.dtype).repeat(2)
    totals = tightest.scatter_add(0, ends.flatten(), tightest[ends.flip(0)].flatten() * weights)
    typical = (totals / torch.ones_like(totals).scatter_add(0, ends.flatten(), weights))[ends].mean(
        0
    )
    facing = nearest[side]
    features = gap - facing.amax(0), facing.amax(0) - typical, facing.amin(0) - typical, typical
    return [6 * value.clamp(-0.5, 0.5) for value in (*features, gap - typical)]
