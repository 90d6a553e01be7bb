"""Messages between nodes of K labels. They are log-scores, in a 2×K×E tensor."""

import torch
from torch import Tensor

from scenetext_torch.crf.field import LARGEST_EXPONENT, Field, soft_max


class CategoricalMessages:
    def __init__(self, field: Field, temperature: float) -> None:
        self.evidence, self._temperature = field.unary.T.contiguous(), temperature
        labels, edges = len(self.evidence), field.edges.shape[1]
        self.start = self.evidence.new_zeros(2, labels, edges)
        self._senders = field.edges[:, None].expand(2, labels, edges)
        self._receivers = field.edges.flip(0)[:, None].expand(2, labels, edges)
        pairwise = field.pairwise - field.pairwise.detach().amax((1, 2), keepdim=True)
        self._by_products = (
            temperature > 0 and not (pairwise < -LARGEST_EXPONENT * temperature).any()
        )
        if self._by_products:
            pairwise = (pairwise / temperature).exp()
        # By the sender's label, the direction, the receiver's label and the edge.
        self._tables = torch.stack([pairwise.permute(1, 2, 0), pairwise.permute(2, 1, 0)], 1)
        self._rows = self._tables.unbind()

    def send(self, scores: Tensor, messages: Tensor) -> Tensor:
        cavity = scores.expand(2, -1, -1).gather(2, self._senders).sub_(messages.flip(0))
        if not self._by_products:
            sent = soft_max(self._tables + cavity.transpose(0, 1)[:, :, None], self._temperature)
            return sent - sent.detach().amax(1, keepdim=True)
        chances = (cavity / self._temperature).softmax(1).split(1, 1)
        total = self._rows[0] * chances[0]
        for row, chance in zip(self._rows[1:], chances[1:], strict=True):
            total.addcmul_(row, chance)
        return self._temperature * total.log()

    def receive(self, messages: Tensor) -> Tensor:
        scores = self.evidence.scatter_add(1, self._receivers[0], messages[0])
        return scores.scatter_add_(1, self._receivers[1], messages[1])
