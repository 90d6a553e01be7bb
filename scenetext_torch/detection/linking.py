"""Words and lines from learned links, each turned the way that it is read."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from scenetext_torch.detection.decisions import Verdict
from scenetext_torch.detection.grouping import Grouping, additive_linkage, single_linkage
from scenetext_torch.detection.learned import LearnedCandidates, Terms
from scenetext_torch.regions.characters import mean_by
from scenetext_torch.transfers import HOST, moved

_UPRIGHT_PRIOR = 5.0
"""The log-odds that level text is not upside down."""


@dataclass(frozen=True)
class LinkedVerdict(Verdict):
    candidates: LearnedCandidates
    terms: Terms


@dataclass(frozen=True)
class Linked:
    """K detected characters on the host, in the order of their grouping."""

    characters: LearnedCandidates
    log_odds: np.ndarray
    grouping: Grouping


def link(verdict: LinkedVerdict, characterness: float, word_link: float) -> Linked:
    """Follows the links among the candidates whose log-odds pass `characterness`."""
    chosen, terms = verdict.distinct(verdict.log_odds > characterness), verdict.terms
    arrays = chosen, verdict.log_odds, verdict.pairs.edges, terms.same_word, terms.same_line
    candidates, arrays = moved((verdict.candidates, arrays), HOST)
    kept, log_odds, edges, same_word, same_line = (array.numpy() for array in arrays)
    among = kept[edges].all(0)
    ends = (kept.cumsum() - 1)[edges[:, among]]
    same_word, same_line = same_word[among], same_line[among]
    found, log_odds = candidates[arrays[0]], log_odds[kept]
    word = additive_linkage(len(found), ends, same_word - word_link)
    line = single_linkage(len(found), ends[:, (word[ends[0]] == word[ends[1]]) | (same_line > 0)])

    direction = _reading_directions(found, line)
    along = (found.centre.numpy() * mean_by(direction, line)).sum(1)
    order = np.lexsort((along, word, mean_by(along, word), line))
    turned = replace(found, direction=torch.from_numpy(direction))
    grouping = Grouping(np.arange(len(order)), line[order], word[order])
    return Linked(turned[torch.from_numpy(order)], log_odds[order], grouping)


def _reading_directions(found: LearnedCandidates, line: np.ndarray) -> np.ndarray:
    """Each character's direction, turned to agree with its line's vote."""
    own = found.direction.numpy()
    axis = np.sqrt(mean_by((own @ [1, 1j]) ** 2, line))
    against = (own @ [1, 1j] * axis.conj()).real < 0
    votes = np.where(against, -1, 1) * found.upside_down.numpy()
    flipped = against ^ (np.bincount(line, votes)[line] > _UPRIGHT_PRIOR * axis.real)
    return np.where(flipped[:, None], -own, own)
