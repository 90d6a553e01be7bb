"""What cuts beliefs into characters, lines and words. Training fits it to the scores it cuts."""

import numpy as np
import torch
from torch import Tensor, nn

from scenetext_torch.ops.containers import FittedModule
from scenetext_torch.ops.transfers import HOST, to_device

LINK_CUES, GAP_CUES, WORD_CUES = 10, 12, 17


class Perceptron(FittedModule):
    """Log-odds from K cues: a linear term, and any number of rectified units."""

    inputs: Tensor
    """(1 + U)×(K + 1): the weights and the bias of the linear term, then those of each unit."""
    outputs: Tensor
    """U."""

    def __init__(self, cues: int, cut: float) -> None:
        """Until it is fitted, it gives the first cue less `cut`."""
        first, *_, bias = torch.eye(cues + 1)
        super().__init__(inputs=(first - cut * bias)[None], outputs=torch.zeros(0))

    def forward(self, cues: np.ndarray) -> np.ndarray:
        inputs, outputs = to_device((self.inputs, self.outputs), HOST)
        return perceive(torch.from_numpy(cues).to(inputs), inputs, outputs).numpy()


def perceive(cues: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
    sums = torch.addmm(inputs[:, -1], cues, inputs[:, :-1].T)
    return sums[:, 0] + sums[:, 1:].relu() @ outputs


class Decisions(nn.Module):
    characterness: Tensor
    """τ, as log-odds."""
    least_confidence: Tensor
    """Of a word that is reported."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("characterness", torch.tensor(0.0))
        self.register_buffer("least_confidence", torch.tensor(0.5))
        self.same_line = Perceptron(LINK_CUES, 0.75)
        self.word_break = Perceptron(GAP_CUES, 0.3)
        self.confidence = Perceptron(WORD_CUES, 0)
