"""From beliefs to detected characters (Pan et al., the end of section 2.3)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import Pairs
from scenetext_torch.detection.potentials import Potentials

DUPLICATE_SHARE = 0.5
"""Of two detections that share more of the smaller box than this, only the surer is reported."""


@dataclass(frozen=True)
class Verdict:
    """The CRF's view of a batch's candidates."""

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


class Decisions(nn.Module):
    """Thresholds. They are not potentials: training fits them to the scores that they cut."""

    characterness: Tensor
    """τ, as log-odds."""
    support: Tensor
    """The least `Verdict.support` that counts as any."""
    link: Tensor
    """Single linkage joins characters whose φ(1, 1) is over this: 1 less the cut on eq. 9."""
    word_gap: Tensor
    """τ_w."""

    def __init__(self) -> None:
        super().__init__()
        neutral = {"characterness": 0.0, "support": 0.25, "link": 0.75, "word_gap": 0.3}
        for name, value in neutral.items():
            self.register_buffer(name, torch.tensor(value))
