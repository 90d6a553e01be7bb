"""Muon (Jordan et al., 2024) for convolutions. torch's takes only matrices, and needs bfloat16."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from scenetext_torch.ops.layers import native_bfloat16

_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315


class Muon(torch.optim.AdamW):
    """Hidden convolutions step along their orthogonalised momentum, and decay.

    First layers, heads and gains take Adam's steps.
    """

    def __init__(self, params: Iterable[Any], lr: float, weight_decay: float = 0.03) -> None:
        given, groups = list(params), []
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            weights = list(group["params"])
            hidden = [weight for weight in weights if _is_hidden(weight)]
            rest = [weight for weight in weights if not _is_hidden(weight)]
            groups.append({**group, "params": hidden, "orthogonal": True})
            groups.append({**group, "params": rest, "weight_decay": 0.0})
        used = [group for group in groups if group["params"]]
        super().__init__(used, lr=lr, betas=(0.9, 0.99), weight_decay=weight_decay)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"] if group.get("orthogonal") else ():
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                self.state[weight].setdefault("step", torch.zeros(()))
                momentum.lerp_(weight.grad, 0.08)
                ahead = weight.grad.lerp(momentum, 0.92).flatten(1)
                update = orthogonalise(ahead.bfloat16() if native_bfloat16(ahead.device) else ahead)
                # This gives the update AdamW's size, so that both can share a learning rate.
                size = 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.view(weight.shape), alpha=group["lr"] * size)
                weight.grad = None  # AdamW passes over weights that have no gradient.
        super().step()
        return loss


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with its singular values all brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T.contiguous()
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def _is_hidden(weight: Tensor) -> bool:
    return weight.ndim == 4 and min(weight.shape[:2]) >= 16
