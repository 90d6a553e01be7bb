"""An optimiser with its learning-rate schedule, and the schedules of `configs/scheduler`.

Each schedule is a function of the step alone, so a run that is resumed for longer follows it anew.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau

from scenetext_torch.errors import InputError
from scenetext_torch.training.instantiation import call

SCHEDULE_LENGTHS = "total_steps", "total_iters", "T_max"
"""What schedulers call the count of a run's steps."""


@dataclass(frozen=True)
class Optimization:
    optimizer: partial[Any]
    """Takes the parameters."""
    scheduler: partial[Any] | None = None
    """Takes the optimiser. A length that is bound to None becomes the run's count of steps."""

    @classmethod
    def adam(cls, learning_rate: float) -> Self:
        return cls(partial(torch.optim.Adam, lr=learning_rate))

    def at(self, learning_rate: float) -> Self:
        return replace(self, optimizer=partial(self.optimizer, lr=learning_rate))

    def configure(self, groups: list[dict[str, Any]], steps: float, monitor: str) -> Any:
        """What Lightning's `configure_optimizers` returns."""
        optimizer = call(self.optimizer, "optimizer", groups)
        if self.scheduler is None:
            return optimizer
        given = cast(partial[Any], self.scheduler).keywords
        lengths = [name for name in SCHEDULE_LENGTHS if given.get(name, 0) is None]
        if lengths and not 0 <= steps < math.inf:
            raise InputError("the scheduler needs a run that ends; or pass scheduler=constant")
        scheduler = call(
            self.scheduler,
            "scheduler",
            optimizer,
            **dict.fromkeys(lengths, max(1, int(steps))) if lengths else {},
        )
        interval = "epoch" if isinstance(scheduler, ReduceLROnPlateau) else "step"
        schedule = {"scheduler": scheduler, "interval": interval, "monitor": monitor}
        return {"optimizer": optimizer, "lr_scheduler": schedule}


def constant(optimizer: Optimizer) -> LambdaLR:
    return LambdaLR(optimizer, lambda _: 1)


def linear_decay(optimizer: Optimizer, total_steps: int) -> LambdaLR:
    return LambdaLR(optimizer, lambda step: max(0, 1 - step / total_steps))


def cosine_decay(optimizer: Optimizer, total_steps: int) -> LambdaLR:
    return LambdaLR(optimizer, lambda step: math.cos(math.pi / 2 * min(1, step / total_steps)) ** 2)


def warmup_stable_decay(
    optimizer: Optimizer, total_steps: int, warmup_steps: NonNegativeInt, decay_share: PositiveFloat
) -> LambdaLR:
    """The rate rises for at most a tenth of the steps, holds, and falls over their last share."""

    def factor(step: int) -> float:
        rising = (step + 1) / max(1, min(warmup_steps, total_steps / 10))
        return min(rising, 1, max(0.01, (total_steps - step) / (decay_share * total_steps)))

    return LambdaLR(optimizer, factor)
