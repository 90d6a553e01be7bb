"""From beliefs to characters, lines and words (Pan et al., sections 2.3 and 2.5)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from scenetext_torch.detection.grouping import Grouping, runs, single_linkage
from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.swt.recogniser import ALPHABET

BARS = "I1l"


class Thresholds(nn.Module):
    """Thresholds. They are not potentials: training fits them to the scores that they cut."""

    characterness: Tensor
    """τ, as log-odds."""
    support: Tensor
    """The least `CrfOutput.support` that counts as any."""
    link: Tensor
    """Single linkage joins characters whose φ(1, 1) is over this: 1 less the cut on eq. 9."""
    word_gap: Tensor
    """τ_w."""

    def __init__(self) -> None:
        super().__init__()
        neutral = {"characterness": 0.0, "support": 0.25, "link": 0.75, "word_gap": 0.3}
        for name, value in neutral.items():
            self.register_buffer(name, torch.tensor(value))


@dataclass(frozen=True)
class LineFilter:
    """The sum of characterness that the support rule asks of a line, and of a word."""

    least_line: float = 1.5
    least_word: float = 0.7

    def passes(self, grouping: Grouping, characterness: np.ndarray) -> np.ndarray:
        """For each character of the grouping."""
        line, word = (np.bincount(g, characterness)[g] for g in (grouping.line, grouping.word))
        return (line > self.least_line) & (word > self.least_word)


def link_lines(crf: CrfOutput, chosen: Tensor, least_link: Tensor) -> tuple[Grouping, np.ndarray]:
    """Lines by single linkage (eq. 9), each as one word, and the gap before each character."""
    edges = crf.pairs.edges
    linked = chosen[edges].all(0) & (crf.potentials.compatibility > least_link)
    parts = chosen, edges, linked, crf.candidates.boxes
    kept, ends, joined, boxes = (part.numpy() for part in to_device(parts, HOST))
    rows = np.flatnonzero(kept)
    line = single_linkage(len(kept), ends[:, joined])[rows]
    left, _, right, _ = boxes[rows].T
    order = np.lexsort((left + right, line))
    line = line[order]
    return Grouping(rows[order], line, line), relative_gaps(left[order], right[order], line)


def relative_gaps(left: np.ndarray, right: np.ndarray, line: np.ndarray) -> np.ndarray:
    """The gap before each character, less its line's median gap, over the line's mean pitch.

    Characters are in order. The first of a line gets infinity.
    """
    gaps = np.full(len(line), np.inf)
    for run in runs(line):
        if run.stop - run.start > 1:
            between = left[run][1:] - np.maximum.accumulate(right[run])[:-1]
            pitch = np.ptp(left[run] + right[run]) / (2 * len(between))
            median = np.sort(between)[(len(between) - 1) // 2]
            gaps[run.start + 1 : run.stop] = (between - median) / max(pitch, 1)
    return gaps


def not_only_bars(grouping: Grouping, letter: np.ndarray) -> np.ndarray:
    """For each character, whether its line holds anything but I, 1 and l, as a fence does not."""
    bar = np.isin(letter, [ALPHABET.index(bar) for bar in BARS])
    return np.isin(grouping.line, grouping.line[~bar])
