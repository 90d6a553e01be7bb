"""Words and lines from learned links, each turned the way that it is read."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from scenetext_torch.detection.decisions import Verdict
from scenetext_torch.detection.grouping import Grouping, additive_linkage, single_linkage
from scenetext_torch.detection.learned import LearnedCandidates, Terms

WORD_FEATURES = 6
_UPRIGHT_PRIOR = 5.0
"""The log-odds that level text is not upside down."""


@dataclass(frozen=True)
class LinkedVerdict(Verdict):
    candidates: LearnedCandidates
    terms: Terms


class WordDecisions(nn.Module):
    """Fitted on validation images, to the scores that prediction gives."""

    calibration: Tensor
    """A logistic model from a word's features, and 1, to the chance that it is right."""
    confidence: Tensor
    """The least chance to report."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("calibration", torch.eye(WORD_FEATURES + 1)[0] / 2)
        self.register_buffer("confidence", torch.tensor(0.5))


@dataclass(frozen=True)
class Linked:
    """K detected characters on the host, in the order of their grouping."""

    characters: LearnedCandidates
    log_odds: np.ndarray
    grouping: Grouping
    features: np.ndarray
    """K×7: the features of each one's word, and 1."""


def link(verdict: LinkedVerdict, characterness: float, word_link: float) -> Linked:
    """Follows the links among the candidates whose log-odds pass `characterness`."""
    chosen, terms, edges = (
        verdict.distinct(verdict.log_odds > characterness),
        verdict.terms,
        verdict.pairs.edges,
    )
    among = chosen[edges].all(0)
    ends = (chosen.cumsum(0) - 1)[edges[:, among]].cpu().numpy()
    same_word, same_line = (v[among].cpu().numpy() for v in (terms.same_word, terms.same_line))
    found, log_odds = verdict.candidates[chosen].to("cpu"), verdict.log_odds[chosen].cpu().numpy()
    word = additive_linkage(len(found), ends, same_word - word_link)
    line = single_linkage(len(found), ends[:, (word[ends[0]] == word[ends[1]]) | (same_line > 0)])

    direction, flipped = _reading_directions(found, line)
    along = (found.centre.numpy() * _mean(direction, line)).sum(1)
    order = np.lexsort((along, word, _mean(along, word), line))
    letter = found.letter_logits[torch.arange(len(found)), torch.from_numpy(flipped).long()]
    turned = replace(found, direction=torch.from_numpy(direction), letter=letter.argmax(1))

    count = np.bincount(word)[word]
    fill = (found.size[:, 1] / found.word_height).log().abs().numpy()
    sure, clutter, odd = (
        _mean(v, word) for v in (log_odds.clip(max=8), found.clutter.numpy().clip(-8), fill)
    )
    # A short word may be a scrap of a longer one, unless it is all of its line.
    scrap = (count < np.bincount(line)[line]) / count
    features = np.stack(
        [sure, clutter, odd, 1 / count, scrap, sure / count, np.ones(len(found))], 1
    )
    grouping = Grouping(np.arange(len(order)), line[order], word[order])
    return Linked(turned[torch.from_numpy(order)], log_odds[order], grouping, features[order])


def _reading_directions(
    found: LearnedCandidates, line: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each character's direction, turned to agree with its line's vote, and whether it turned."""
    own = found.direction.numpy()
    axis = np.sqrt(_mean((own @ [1, 1j]) ** 2, line))
    against = (own @ [1, 1j] * axis.conj()).real < 0
    votes = np.where(against, -1, 1) * found.upside_down.numpy()
    flipped = against ^ (np.bincount(line, votes)[line] > _UPRIGHT_PRIOR * axis.real)
    return np.where(flipped[:, None], -own, own), flipped


def _mean(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each row, the mean over its group."""
    totals = np.zeros_like(values)
    np.add.at(totals, group, values)
    return (totals[group].T / np.bincount(group)[group]).T
