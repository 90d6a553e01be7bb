"""From detected characters to lines and words (Pan et al., section 2.5)."""

from dataclasses import replace
from typing import Literal

import numpy as np

from scenetext_torch.detection.grouping import Grouping, additive_linkage, single_linkage
from scenetext_torch.swt.cues import Evidence
from scenetext_torch.swt.decisions import Perceptron

Linkage = Literal["additive", "single"]


def link_lines(
    evidence: Evidence, detected: np.ndarray, same_line: Perceptron, linkage: Linkage
) -> Grouping:
    """Lines, each as one word."""
    rows, pairs = np.flatnonzero(detected), detected[evidence.edges].all(0)
    links = rows.searchsorted(evidence.edges[:, pairs])
    scores = same_line(evidence.link_cues(pairs))
    if linkage == "single":
        line = single_linkage(len(rows), links[:, scores > 0])
    else:
        line = additive_linkage(len(rows), links, scores)
    order = np.lexsort((evidence.boxes[rows, ::2].sum(1), line))
    return Grouping(rows[order], line[order], line[order])


def break_words(evidence: Evidence, lines: Grouping, word_break: Perceptron) -> Grouping:
    breaks = word_break(evidence.gap_cues(lines)) > 0
    return replace(lines, word=np.cumsum(breaks | (np.diff(lines.line, prepend=-1) != 0)))


def without_fences(evidence: Evidence, words: Grouping) -> Grouping:
    """Drops the lines that hold nothing but I, 1 and l."""
    return words[np.isin(words.line, words.line[~evidence.bar[words.candidate]])]
