"""What the character CRF gives: its candidates, their graph, potentials and beliefs."""

from dataclasses import dataclass

import torch
from torch import Tensor

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import Pairs
from scenetext_torch.detection.potentials import Potentials

DUPLICATE_SHARE = 0.5
"""Of two detections that share more of the smaller box than this, only the surer is reported."""


@dataclass(frozen=True)
class CrfOutput:
    """A batch's candidates after inference."""

    candidates: Candidates
    pairs: Pairs
    potentials: Potentials
    log_odds: Tensor
    """N: the refined characterness."""

    @property
    def support(self) -> Tensor:
        """N: each candidate's best similarity with a neighbour, times that one's characterness."""
        similar = (2 * self.potentials.compatibility - 1).clamp(min=0)
        given = similar * self.log_odds.sigmoid()[self.pairs.edges.flip(0)]
        none = torch.zeros_like(self.log_odds)
        return none.scatter_reduce(0, self.pairs.edges.flatten(), given.flatten(), "amax")

    def distinct(self, chosen: Tensor) -> Tensor:
        """The chosen candidates, without those that repeat a surer one."""
        first, second = self.pairs.first, self.pairs.second
        rivals = chosen[first] & chosen[second] & (self.pairs.shared > DUPLICATE_SHARE)
        first, second = self.pairs.edges[:, rivals]
        weaker = torch.where(self.log_odds[first] < self.log_odds[second], first, second)
        return chosen.index_fill(0, weaker, False)
