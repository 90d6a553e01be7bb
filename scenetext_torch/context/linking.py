"""Words and lines from learned links, each turned the way that it is read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from scenetext_torch.context.potentials import LearnedCandidates, Terms
from scenetext_torch.detection.grouping import Grouping, additive_linkage, single_linkage
from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.ops.groups import mean_of_own_group
from scenetext_torch.ops.rectangles import COMPLEX
from scenetext_torch.ops.spans import Spans
from scenetext_torch.ops.transfers import HOST, to_device

NO_LINK = -8.0


@dataclass(frozen=True)
class LinkedCrfOutput(CrfOutput):
    candidates: LearnedCandidates
    terms: Terms


@dataclass(frozen=True)
class LinkedCharacters:
    """K detected characters on the host, in the order of their grouping."""

    characters: LearnedCandidates
    log_odds: np.ndarray
    grouping: Grouping
    rows: np.ndarray
    """Among all the CRF's candidates."""
    link: np.ndarray
    """The log-odds that each is of one word with the one before it."""

    @cached_property
    def words(self) -> Spans:
        return Spans.of_labels(self.grouping.word)

    @cached_property
    def corners(self) -> np.ndarray:
        """K×4 complex numbers."""
        return self.characters.quads.numpy() @ COMPLEX

    @cached_property
    def direction(self) -> np.ndarray:
        return self.characters.direction.numpy() @ COMPLEX


def link(
    crf: LinkedCrfOutput, characterness: float, word_link: float, upright_prior: float
) -> LinkedCharacters:
    """Follows the links among the candidates whose log-odds pass `characterness`."""
    chosen, terms = crf.distinct(crf.log_odds > characterness), crf.terms
    arrays = chosen, crf.log_odds, crf.pairs.edges, terms.same_word, terms.same_line
    candidates, arrays = to_device((crf.candidates, arrays), HOST)
    kept, log_odds, edges, same_word, same_line = (array.detach().numpy() for array in arrays)
    among = kept[edges].all(0)
    ends = (kept.cumsum() - 1)[edges[:, among]]
    same_word, same_line = same_word[among], same_line[among]
    with torch.no_grad():
        found, log_odds = candidates[arrays[0]], log_odds[kept]
    word = additive_linkage(len(found), ends, same_word - word_link)
    line = single_linkage(len(found), ends[:, (word[ends[0]] == word[ends[1]]) | (same_line > 0)])

    direction = _reading_directions(found, line, upright_prior)
    along = (found.centre.numpy() * mean_of_own_group(direction, line)).sum(1)
    order = np.lexsort((along, word, mean_of_own_group(along, word), line))
    turned = replace(found, direction=torch.from_numpy(direction))
    grouping = Grouping(np.arange(len(order)), line[order], word[order])
    links = np.full(len(order), NO_LINK, np.float32)
    first, second = np.sort(order.argsort()[ends], axis=0)
    adjacent = (second == first + 1) & (grouping.line[first] == grouping.line[second])
    links[second[adjacent]] = same_word[adjacent].clip(NO_LINK, -NO_LINK)
    return LinkedCharacters(
        turned[torch.from_numpy(order)],
        log_odds[order],
        grouping,
        np.flatnonzero(kept)[order],
        links,
    )


def _reading_directions(
    found: LearnedCandidates, line: np.ndarray, upright_prior: float
) -> np.ndarray:
    """Each character's direction, turned to agree with its line's vote."""
    own = found.direction.numpy()
    axis = np.sqrt(mean_of_own_group((own @ COMPLEX) ** 2, line))
    against = (own @ COMPLEX * axis.conj()).real < 0
    votes = np.where(against, -1, 1) * found.upside_down.numpy()
    flipped = against ^ (np.bincount(line, votes)[line] > upright_prior * axis.real)
    return np.where(flipped[:, None], -own, own)
