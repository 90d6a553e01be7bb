"""Precision, recall and F over a data set, as `torchmetrics` metrics."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from scenetext_torch.data.truth import IGNORED, TEXT, TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.metrics.matching import WORD_PROTOCOLS, Found, MatchCounts, count_matches

_UNIT = 2**36
"""Sums are whole numbers of these parts: any device has that type, and no order changes them."""


class _Score(Metric):
    higher_is_better = True
    full_state_update = False
    sums: Tensor

    def __init__(self, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        self.add_state("sums", torch.zeros(4, dtype=torch.int64), dist_reduce_fx="sum")

    @property
    def totals(self) -> list[float]:
        return [total / _UNIT for total in self.sums.tolist()]

    def _add(self, values: Iterable[float]) -> None:
        self.sums += self.sums.new_tensor([round(value * _UNIT) for value in values])


class WordScore(_Score):
    """Scores detected words under one protocol. `update` takes one image."""

    def __init__(self, protocol: str, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute)
        if protocol not in WORD_PROTOCOLS:
            raise InputError(f"unknown protocol {protocol!r}; choose from {list(WORD_PROTOCOLS)}")
        self.protocol = protocol

    def update(self, found: Sequence[Found], truth: Sequence[TrueWord]) -> None:
        self._add(count_matches(self.protocol, truth, found))

    def compute(self) -> dict[str, Tensor]:
        return _as_tensors(MatchCounts(*self.totals).metrics().values(), self.sums.device)


class PixelScore(_Score):
    """The `pixels` protocol: each figure per crop, averaged. `update` takes one crop."""

    def update(self, found: np.ndarray, truth: np.ndarray) -> None:
        self._add([*pixel_metrics(found, truth).values(), 1])

    def compute(self) -> dict[str, Tensor]:
        *totals, crops = self.totals
        return _as_tensors((total / max(crops, 1) for total in totals), self.sums.device)


def pixel_metrics(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Precision, recall and F of one boolean mask against a true mask."""
    found, text = found & (truth != IGNORED), truth == TEXT
    counts = (int(np.count_nonzero(mask)) for mask in (found & text, found, found & text, text))
    return MatchCounts(*counts).metrics()


def _as_tensors(values: Iterable[float], device: torch.device) -> dict[str, Tensor]:
    """Only a processor is sure to have double precision."""
    dtype = torch.float64 if device.type == "cpu" else torch.float32
    figures = torch.tensor(list(values), dtype=dtype, device=device)
    return dict(zip(("precision", "recall", "f"), figures, strict=True))
