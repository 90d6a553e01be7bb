"""Keeps what `context_crf` knew while it learns from a user's images."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from scenetext_torch.context.backbone import ContextNetwork, DenseMaps
from scenetext_torch.context.model import ContextCrf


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

    def _part(self, name: str, device: torch.device) -> dict[str, Tensor]:
        own = ((key.partition("."), value) for key, value in self.state.items())
        return {key: value.to(device) for (home, _, key), value in own if home == name}
