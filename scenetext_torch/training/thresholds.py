"""Fits the detector's thresholds, each in one pass over sorted scores."""

from collections.abc import Callable

import torch
from torch import Tensor

from scenetext_torch.detection.decisions import Verdict
from scenetext_torch.models.swt_crf import SwtCrf
from scenetext_torch.training.graphs import LabelledGraphs
from scenetext_torch.training.matching import NOTHING

RECALL_WEIGHT = 4.0
"""β² of the F that τ maximises: a missed letter breaks a word, and a false one seldom does."""
LINK_ODDS = 0.4
"""One false link spoils a line, while other links make up for most missed ones."""
BREAK_ODDS = 2.0
"""A missed break spoils two words, and a false one spoils one."""


def best_cut(scores: Tensor, merit: Callable[[Tensor], Tensor]) -> Tensor:
    """The best of all cuts. From the order of falling scores, `merit` rates each first 1, 2, …."""
    scores, order = scores.sort(descending=True)
    below = torch.cat([scores[1:], scores[-1:] - 2e-3])
    best = merit(order).masked_fill(scores == below, -torch.inf).argmax()  # Ties are not cut.
    return (scores[best] + below[best]) / 2


def least_error_cut(
    scores: Tensor, positive: Tensor, weights: Tensor, odds: float
) -> Tensor | None:
    """The cut that misjudges the least weight, or None if nothing is positive.

    Missing a positive costs `odds` times as much as accepting a negative.
    """
    gains = torch.where(positive, odds * weights, -weights)
    return best_cut(scores, lambda order: gains[order].cumsum(0)) if positive.any() else None


def character_threshold(scores: Tensor, eligible: Tensor, graphs: LabelledGraphs) -> Tensor | None:
    """The cut with the best F over true characters. Each is found by its best candidate."""
    character, weights = graphs.matches.character, graphs.image_weights
    covering, clutter = eligible & (character != NOTHING), eligible & (graphs.matches.label == 0)
    best = scores.new_full((int(graphs.characters.sum()),), -torch.inf)
    best = best.scatter_reduce(0, character[covering], scores[covering], "amax")
    true_weights, found = weights.repeat_interleave(graphs.characters), best > -torch.inf
    if not found.any():
        return None
    detected = torch.cat([true_weights[found], weights[graphs.candidates.image[clutter]]])
    hits = detected * (torch.arange(len(detected), device=detected.device) < found.sum())
    wanted = RECALL_WEIGHT * true_weights.sum()
    return best_cut(
        torch.cat([best[found], scores[clutter]]),
        lambda order: hits[order].cumsum(0) / (detected[order].cumsum(0) + wanted),
    )


def fit_characterness(model: SwtCrf, verdict: Verdict, graphs: LabelledGraphs) -> None:
    """τ."""
    cut = character_threshold(verdict.log_odds, model.supported(verdict), graphs)
    _keep(model.decisions.characterness, cut)


@torch.no_grad()
def fit_decisions(model: SwtCrf, graphs: LabelledGraphs) -> None:
    """τ, the support rule, the linkage cut and τ_w, on the scores that prediction gives."""
    decisions, matches = model.decisions, graphs.matches
    verdict = model.judge(graphs.candidates, graphs.images, graphs.pairs)
    weights = graphs.image_weights[graphs.candidates.image]
    fit_characterness(model, verdict, graphs)
    if model.settings.support_rule:
        sure = verdict.log_odds > decisions.characterness
        _keep(decisions.support, character_threshold(verdict.support, sure, graphs))
        fit_characterness(model, verdict, graphs)

    edges, compatibility = graphs.pairs.edges, verdict.potentials.compatibility
    first, second = matches.line[edges]
    judged = model.choose(verdict, None)[edges].all(0) & (compatibility > 0.5)
    judged &= (first != NOTHING) | (second != NOTHING)
    cut = least_error_cut(
        compatibility[judged], (first == second)[judged], weights[edges[0, judged]], LINK_ODDS
    )
    _keep(decisions.link, cut)

    lines, gaps = model.chain(verdict, None)
    rows, gap = (torch.from_numpy(v).to(model.device) for v in (lines.candidate, gaps[1:]))
    before, after = matches.word[rows[:-1]], matches.word[rows[1:]]
    judged = gap.isfinite() & (before != NOTHING) & (after != NOTHING)
    cut = least_error_cut(
        gap[judged], (before != after)[judged], weights[rows[1:]][judged], BREAK_ODDS
    )
    _keep(decisions.word_gap, cut)


def _keep(threshold: Tensor, cut: Tensor | None) -> None:
    if cut is not None:
        threshold.copy_(cut)
