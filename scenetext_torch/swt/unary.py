"""A learned term beside eq. 4 of Pan et al.: one hidden layer on a candidate's HOG and shape."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scenetext_torch.swt.candidates import CUES, FEATURES


class LearnedUnary(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, units: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(FEATURES, units), nn.Linear(units, 1)
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("scale", torch.ones(FEATURES))

    def forward(self, features: Tensor, dropout: float = 0) -> Tensor:
        """N×2 log-potentials."""
        hidden = self.hidden((features - self.mean) / self.scale).relu()
        return functional.pad(self.output(functional.dropout(hidden, dropout)), (1, 0))

    @torch.no_grad()
    def standardise(self, features: Tensor) -> None:
        """The HOG's many entries are scaled down, so that they do not drown the few cues."""
        if len(features) > 1:
            self.mean.copy_(features.mean(0))
            self.scale.copy_(features.std(0) + 0.01)
            self.scale[CUES:] *= 2.5
