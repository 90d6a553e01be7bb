"""Keeps what `context_crf` knew while it learns from a user's images."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.context.backbone import ContextNetwork, DenseMaps
from scenetext_torch.context.model import ContextCrf
from scenetext_torch.context.words.crf import WordPotentials
from scenetext_torch.crf import Schedule
from scenetext_torch.training.context.word_examples import WordExample


@dataclass(frozen=True)
class Anchor:
    """A model before fine-tuning."""

    state: dict[str, Tensor]

    @classmethod
    def of(cls, model: ContextCrf) -> Self:
        state = model.state_dict().items()
        return cls(
            {
                key: value.clone()
                for key, value in state
                if not key.startswith(("reader", "language"))
            }
        )

    def drift(self, network: ContextNetwork, crops: Tensor, now: DenseMaps) -> Tensor:
        """How far the network's maps of some crops have moved."""
        with torch.no_grad():
            before = torch.func.functional_call(network, self._part("network", crops.device), crops)
        pairs = (now.features, before.features), (now.heatmaps, before.heatmaps)
        return torch.stack([(a - b).square().mean() / b.var() for a, b in pairs]).sum()

    def word_drift(
        self, potentials: WordPotentials, schedule: Schedule, words: WordExample
    ) -> Tensor:
        """The divergence of the word CRF's beliefs from what they were, on the same cues."""
        graph = words.cues.detach(), words.edges, words.pair_cues
        state = self._part("word_potentials", words.cues.device)
        with torch.no_grad():
            before = schedule(torch.func.functional_call(potentials, state, graph)).log_nodes
        now = schedule(potentials(*graph)).log_nodes
        each = functional.kl_div(now, before, reduction="none", log_target=True)
        return each.sum(1) @ words.weights

    def _part(self, name: str, device: torch.device) -> dict[str, Tensor]:
        own = ((key.partition("."), value) for key, value in self.state.items())
        return {key: value.to(device) for (home, _, key), value in own if home == name}
