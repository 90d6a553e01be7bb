"""Words between detection and their report: reading may still turn, split and infer them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.grouping import Grouping, runs
from scenetext_torch.ops.boxes import box_iou
from scenetext_torch.ops.geometry import boxes_of
from scenetext_torch.ops.groups import group_mean
from scenetext_torch.reader.reading import Reading

_SURE_SPACE = 0.5
_SAME_CHARACTER = 0.5


@dataclass(frozen=True)
class WordHypothesis:
    """A word of K detected characters, which was read as L letters."""

    image: int
    line: int
    rows: np.ndarray
    """K: among the candidates."""
    character_quads: np.ndarray
    """K×4×2: the detected characters."""
    direction: np.ndarray
    """The sum of their directions."""
    confidence: float
    letters: Sequence[str]
    """L; empty strings where the word was not read."""
    letter_confidence: np.ndarray
    letter_quads: np.ndarray
    """L×4×2."""
    reading: Reading | None = None
    letter_posterior: np.ndarray | None = None
    """L, as in `Reading`."""
    text_confidence: float | None = None

    def read_as(self, reading: Reading) -> Iterator["WordHypothesis"]:
        """This word, turned as it was read, and cut where the reader found spaces."""
        x, y = self.direction
        direction = np.array([(x, y), (-y, x), (-x, -y), (y, -x)][reading.quarters])
        spaces = np.array([letter == " " for letter in reading.text], bool)
        cuts = reading.quads.mean(1) @ direction
        cutting = spaces & (reading.confidence > _SURE_SPACE)
        of_character = np.sort(cuts[cutting]).searchsorted(self.character_quads.mean(1) @ direction)
        # Letters without a detected character of their own stay with the word beside them.
        parts = np.unique(of_character)
        of_letter = parts[parts.searchsorted(cutting.cumsum()).clip(max=len(parts) - 1)]
        quads = _snap_to_characters(reading.quads, self.character_quads)
        for part in parts:
            own, letters = of_character == part, np.flatnonzero((of_letter == part) & ~spaces)
            yield replace(
                self,
                rows=self.rows[own],
                character_quads=self.character_quads[own],
                direction=direction,
                letters=[reading.text[k] for k in letters.tolist()],
                letter_confidence=reading.confidence[letters],
                letter_quads=quads[letters],
                reading=reading,
                letter_posterior=reading.posterior[letters],
            )


def _snap_to_characters(letters: np.ndarray, character_quads: np.ndarray) -> np.ndarray:
    """A letter takes the outline of the detected character that it is, which is more exact.

    Where letters touch or are broken, no character fits, and the reader's own outline stays.
    """
    if not len(letters):
        return letters
    fit = box_iou(boxes_of(letters), boxes_of(character_quads))
    own = fit.argmax(1)
    same = (fit.max(1) > _SAME_CHARACTER) & (fit.argmax(0)[own] == np.arange(len(own)))
    return np.where(same[:, None, None], character_quads[own], letters)


def word_hypotheses(
    candidates: Candidates, confidence: np.ndarray, grouping: Grouping, alphabet: str | None
) -> list[WordHypothesis]:
    """Each word of a grouping, with its candidates' own letters if an alphabet names them."""
    quads, direction = candidates.quads.detach().numpy(), candidates.direction.detach().numpy()
    image, letter = candidates.image.numpy(), candidates.letter.numpy()
    hypotheses = []
    for run in runs(grouping.word):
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


def mean_of_characters(values: Tensor, hypotheses: Sequence[WordHypothesis]) -> Tensor:
    """W×C, from a row for each candidate."""
    rows = [word.rows for word in hypotheses]
    members = (
        np.concatenate([np.zeros(0, int), *rows]),
        np.arange(len(rows)).repeat([*map(len, rows)]),
    )
    row, word = (torch.from_numpy(own).to(values.device) for own in members)
    return group_mean(values[row], word, len(rows))[0]
