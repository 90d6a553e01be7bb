"""Messages between binary nodes. Each is one log-odds number, so they lie in a 2×E tensor."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from scenetext_torch.crf.field import LARGEST_EXPONENT, Field


class BinaryMessages:
    def __init__(self, field: Field, temperature: float) -> None:
        self.evidence = field.unary[:, 1] - field.unary[:, 0]
        self.start = self.evidence.new_zeros(field.edges.shape)
        self._edges, self._receivers = field.edges, field.edges.flip(0).flatten()
        self._update = _message_update(field.pairwise, temperature)

    def send(self, scores: Tensor, messages: Tensor) -> Tensor:
        # torch spreads a gather over its threads by rows, and an index_select not at all.
        return self._update(scores.expand(2, -1).gather(1, self._edges).sub_(messages.flip(0)))

    def receive(self, messages: Tensor) -> Tensor:
        return self.evidence.scatter_add(0, self._receivers, messages.flatten())


def _message_update(pairwise: Tensor, temperature: float) -> Callable[[Tensor], Tensor]:
    """The map from the senders' cavity log-odds to new messages, both 2×E.

    A message is a smooth step of its cavity: it starts at `floor`, and rises or falls by the
    edge's coupling. Written so, nothing large is subtracted, whatever the potentials.
    """
    (p00, p01), (p10, p11) = (row.unbind(1) for row in pairwise.unbind(1))
    floor = torch.stack([p01 - p00, p10 - p00])
    coupling = p11 + p00 - p01 - p10
    sign = (coupling >= 0).to(coupling.dtype) * 2 - 1
    height = sign * coupling
    shift = floor.flip(0) + (coupling - height) / 2

    if temperature == 0:
        start, zero = shift + height, torch.zeros_like(height)
        return lambda cavity: floor.addcmul(sign, (cavity + start).clamp(zero, height))

    height, shift, scale = height / temperature, shift / temperature, sign * temperature
    if not (height > LARGEST_EXPONENT).any():
        gain = height.exp()
        one = torch.ones_like(gain)

        def step(position: Tensor) -> Tensor:
            return torch.lerp(one, gain, position.sigmoid_()).log()
    else:

        def step(position: Tensor) -> Tensor:
            return torch.logaddexp(logsigmoid(-position), height + logsigmoid(position))

    return lambda cavity: floor.addcmul(scale, step(shift.add(cavity, alpha=1 / temperature)))
