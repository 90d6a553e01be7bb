"""Precision, recall and F over a data set, as `torchmetrics` metrics."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from scenetext_torch.data.truth import IGNORED, TEXT, TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.metrics.matching import WORD_PROTOCOLS, Found


class WordScore(Metric):
    """Scores detected words under one protocol. `update` takes one image."""

    higher_is_better = True
    full_state_update = False
    tally: Tensor

    def __init__(self, protocol: str) -> None:
        super().__init__()
        if protocol not in WORD_PROTOCOLS:
            raise InputError(f"unknown protocol {protocol!r}; choose from {list(WORD_PROTOCOLS)}")
        self.protocol = protocol
        self.add_state("tally", torch.zeros(4, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, found: Sequence[Found], truth: Sequence[TrueWord]) -> None:
        tally = WORD_PROTOCOLS[self.protocol](truth, found)
        self.tally += self.tally.new_tensor([float(value) for value in tally])

    def compute(self) -> dict[str, Tensor]:
        precision, recall = _ratio(self.tally[::2], self.tally[1::2])
        return {"precision": precision, "recall": recall, "f": _harmonic_mean(precision, recall)}


class PixelScore(Metric):
    """The `pixels` protocol: each figure per crop, averaged. `update` takes one crop."""

    higher_is_better = True
    full_state_update = False
    sums: Tensor
    crops: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.add_state("sums", torch.zeros(3, dtype=torch.float64), dist_reduce_fx="sum")
        self.add_state("crops", torch.zeros((), dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, found: np.ndarray, truth: np.ndarray) -> None:
        self.sums += pixel_figures(found, truth).to(self.sums)
        self.crops += 1

    def compute(self) -> dict[str, Tensor]:
        return dict(zip(("precision", "recall", "f"), _ratio(self.sums, self.crops), strict=True))


def pixel_figures(found: np.ndarray, truth: np.ndarray) -> Tensor:
    """Precision, recall and F of one boolean mask against a true mask."""
    found, text = found & (truth != IGNORED), truth == TEXT
    counts = [np.count_nonzero(mask) for mask in (found & text, found, text)]
    hits, *totals = torch.tensor(counts, dtype=torch.float64)
    precision, recall = _ratio(hits, torch.stack(totals))
    return torch.stack([precision, recall, _harmonic_mean(precision, recall)])


def _ratio(part: Tensor, whole: Tensor) -> Tensor:
    return torch.where(whole > 0, part / whole, 0)


def _harmonic_mean(precision: Tensor, recall: Tensor) -> Tensor:
    return _ratio(2 * precision * recall, precision + recall)
