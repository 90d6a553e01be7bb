"""Data echoing (Choi et al., 2019): a GPU learns faster than workers draw, so batches return."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, Subset

from scenetext_torch.ops.transfers import PackedTensors
from scenetext_torch.training.workers import worker_options


@dataclass(frozen=True)
class EchoedBatches:
    """Each batch `echoes` times, `lag` fresh batches apart. They wait on the device.

    The batch of a turn depends only on that turn's number, so a resumed run sees the same ones.
    """

    batches: Any
    """A data set that has a batch at every index."""
    indices: range
    """This process's, from the start of the run."""
    turns: range
    echoes: int
    lag: int
    workers: int
    device: torch.device

    def __len__(self) -> int:
        return len(self.turns)

    def __iter__(self) -> Iterator[Any]:
        reach = (self.echoes - 1) * self.lag
        newest = max(0, self.turns.start // self.echoes - reach) - 1
        loader = DataLoader(
            Subset(self.batches, self.indices[newest + 1 :]),
            batch_size=None,
            **worker_options(self.workers),
            collate_fn=_packed,
            pin_memory=self.device.type == "cuda",
        )
        fresh, waiting = iter(loader), deque[Any](maxlen=reach + 1)
        for turn in self.turns:
            due, echo = divmod(turn, self.echoes)
            while newest < due:
                waiting.append(PackedTensors(*next(fresh)).unpacked(self.device))
                newest += 1
            yield waiting[-1 - echo * self.lag % (due + 1)]


def _packed(batch: Any) -> tuple[Any, Any]:
    """As a plain pair, whose one buffer the loader can pin."""
    packed = PackedTensors.of(batch)
    return packed.outline, packed.content
