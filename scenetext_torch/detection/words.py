"""Words between detection and their report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.grouping import Grouping
from scenetext_torch.ops.groups import group_mean
from scenetext_torch.ops.spans import Spans
from scenetext_torch.ops.transfers import to_device


@dataclass(frozen=True)
class WordHypothesis:
    """A word of K detected characters, which was read as L letters."""

    image: int
    line: int
    rows: np.ndarray
    """K: among the candidates."""
    character_quads: np.ndarray
    """The corners of those, and of any letters that were read beyond them."""
    direction: np.ndarray
    """The sum of their directions."""
    confidence: float
    letters: Sequence[str]
    """L; empty strings where the word was not read."""
    letter_confidence: np.ndarray
    letter_quads: np.ndarray
    """L×4×2."""
    text_confidence: float | None = None


def word_hypotheses(
    candidates: Candidates, confidence: np.ndarray, grouping: Grouping, alphabet: str | None
) -> list[WordHypothesis]:
    """Each word of a grouping, with its candidates' own letters if an alphabet names them."""
    quads, direction = candidates.quads.detach().numpy(), candidates.direction.detach().numpy()
    image, letter = candidates.image.numpy(), candidates.letter.numpy()
    hypotheses = []
    for run in Spans.of_labels(grouping.word):
        rows = grouping.candidate[run]
        letters = [alphabet[k] if alphabet else "" for k in letter[rows].tolist()]
        place = int(image[rows[0]]), int(grouping.line[run.start])
        character_quads, sure = quads[rows], confidence[rows]
        along = direction[rows].sum(0)
        hypotheses.append(
            WordHypothesis(
                *place,
                rows,
                character_quads,
                along,
                float(sure.mean()),
                letters,
                sure,
                character_quads,
            )
        )
    return hypotheses


def mean_of_rows(values: Tensor, rows: np.ndarray, counts: np.ndarray) -> Tensor:
    """W×C means. `rows` lists those of `values` word after word, and `counts` how many each has."""
    members = rows, np.arange(len(counts)).repeat(counts)
    row, word = to_device([*map(torch.from_numpy, members)], values.device)
    return group_mean(values[row], word, len(counts))[0]
