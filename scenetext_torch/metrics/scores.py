"""Precision, recall and F over a data set, as `torchmetrics` metrics."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from scenetext_torch.data.truth import IGNORED, TEXT, TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.metrics.matching import WORD_PROTOCOLS, Found, Tally, tally


class WordScore(Metric):
    """Scores detected words under one protocol. `update` takes one image."""

    higher_is_better = True
    full_state_update = False
    tally: Tensor

    def __init__(self, protocol: str, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        if protocol not in WORD_PROTOCOLS:
            raise InputError(f"unknown protocol {protocol!r}; choose from {list(WORD_PROTOCOLS)}")
        self.protocol = protocol
        self.add_state("tally", torch.zeros(4, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, found: Sequence[Found], truth: Sequence[TrueWord]) -> None:
        self.tally += self.tally.new_tensor(tally(self.protocol, truth, found))

    def compute(self) -> dict[str, Tensor]:
        figures = Tally(*self.tally.tolist()).figures()
        return {name: self.tally.new_tensor(value) for name, value in figures.items()}


class PixelScore(Metric):
    """The `pixels` protocol: each figure per crop, averaged. `update` takes one crop."""

    higher_is_better = True
    full_state_update = False
    sums: Tensor
    crops: Tensor

    def __init__(self, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        self.add_state("sums", torch.zeros(3, dtype=torch.float64), dist_reduce_fx="sum")
        self.add_state("crops", torch.zeros((), dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, found: np.ndarray, truth: np.ndarray) -> None:
        self.sums += pixel_figures(found, truth).to(self.sums)
        self.crops += 1

    def compute(self) -> dict[str, Tensor]:
        return dict(
            zip(("precision", "recall", "f"), self.sums / self.crops.clamp(min=1), strict=True)
        )


def pixel_figures(found: np.ndarray, truth: np.ndarray) -> Tensor:
    """Precision, recall and F of one boolean mask against a true mask."""
    found, text = found & (truth != IGNORED), truth == TEXT
    counts = (int(np.count_nonzero(mask)) for mask in (found & text, found, found & text, text))
    return torch.tensor(list(Tally(*counts).figures().values()), dtype=torch.float64)
