"""The CRF over word hypotheses. Rivals for the same ink repel, and words that agree attract."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from scenetext_torch.context.words.cues import WORD_CUES
from scenetext_torch.context.words.graph import PAIR_CUES
from scenetext_torch.crf import Field, Schedule
from scenetext_torch.ops.layers import perceptron

NO_WORD, WORD, EXACT = LABELS = range(3)
"""A `WORD` has the right box. An `EXACT` one has the right text too or, unread, a close box."""
_EMBEDDING = 12


@dataclass(frozen=True)
class WordSettings:
    inference: Schedule = field(default_factory=lambda: Schedule(5, 0.4))
    """Without iterations, each word has only its own cues, and the choice is greedy."""
    context_weight: float = 0.5
    """Of a word's messages, after training. Near copies of a rival each send much the same one."""
    least_confidence: float = 0.35
    reread_odds: float = 1.0
    """A word is read outside its line only if its characters' mean log-odds pass this."""


class WordPotentials(nn.Module):
    calibration: Tensor
    """A bias for each label, and then an inverse temperature. They act on the beliefs."""

    def __init__(self) -> None:
        super().__init__()
        self.node = perceptron(WORD_CUES, 64, len(LABELS) + _EMBEDDING)
        self.pair = perceptron(PAIR_CUES + 2 * _EMBEDDING, 48, len(LABELS) ** 2)
        self.register_buffer("calibration", torch.eye(len(LABELS) + 1)[-1])

    def forward(self, cues: Tensor, edges: Tensor, pair_cues: Tensor) -> Field:
        """From the fields of a `WordGraph`. The batch is one graph of the result."""
        unary, embedding = self.node(cues).split([len(LABELS), _EMBEDDING], 1)
        ends = embedding[edges]
        tables = self.pair(torch.cat([pair_cues, ends, ends.flip(0)], 2))
        forwards, back = tables.unflatten(2, (len(LABELS), -1))
        # Each word has many neighbours, so one edge should start by saying little.
        return Field(unary, edges, (forwards + back.mT) / 4, edges.new_zeros(len(cues)), 1)


def calibrated(log_beliefs: Tensor, calibration: Tensor) -> Tensor:
    """W×3 log-marginals. The networks are surer on the images that the CRF learned from."""
    return (log_beliefs * calibration[-1] + calibration[:-1]).log_softmax(1)


def word_log_odds(log_beliefs: Tensor) -> Tensor:
    """W, from W×3."""
    return log_beliefs[:, WORD:].logsumexp(1) - log_beliefs[:, NO_WORD]
