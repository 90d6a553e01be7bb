"""Muon (Jordan et al., 2024) for convolutions. torch's takes only matrices, and needs bfloat16."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

_WARM_UP_STEPS = 100
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315


class Muon(torch.optim.AdamW):
    """AdamW, except that groups marked `orthogonal` step along their orthogonalised momentum."""

    def __init__(self, groups: Iterable[dict[str, Any]], lr: float, weight_decay: float) -> None:
        super().__init__(groups, lr=lr, betas=(0.9, 0.99), weight_decay=weight_decay)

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
                update = orthogonalise(weight.grad.lerp(momentum, 0.92).flatten(1))
                # This gives the update AdamW's size, so that both can share a learning rate.
                size = 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.view(weight.shape), alpha=group["lr"] * size)
                weight.grad = None  # AdamW passes over weights that have no gradient.
        super().step()
        return loss


def muon_groups(module: nn.Module) -> list[dict[str, Any]]:
    """Hidden convolutions take orthogonal steps; first layers, heads and gains take Adam's."""
    hidden = [w for w in module.parameters() if w.ndim == 4 and min(w.shape[:2]) >= 16]
    chosen = set(map(id, hidden))
    rest = [w for w in module.parameters() if id(w) not in chosen]
    return [{"params": hidden, "orthogonal": True}, {"params": rest, "weight_decay": 0.0}]


def plateau_then_fall(optimizer: torch.optim.Optimizer, steps: int, falling: float) -> Any:
    """For Lightning: the rate warms up, holds, and falls over the last share of the steps."""
    steps = max(steps, 1)

    def factor(step: int) -> float:
        warm = (step + 1) / min(_WARM_UP_STEPS, steps / 10)
        return min(warm, 1, max(0.01, (steps - step) / (falling * steps)))

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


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
