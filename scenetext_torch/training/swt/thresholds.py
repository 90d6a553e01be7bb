"""Fits the detector's thresholds, each in one pass over sorted scores."""

import torch
from torch import Tensor

from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.swt.grouping import link_lines
from scenetext_torch.swt.model import SwtCrf
from scenetext_torch.training.matching import NOTHING
from scenetext_torch.training.swt.config import ThresholdConfig
from scenetext_torch.training.swt.graphs import LabelledGraphs
from scenetext_torch.training.thresholds import best_cut, least_error_cut


def character_threshold(
    scores: Tensor, eligible: Tensor, graphs: LabelledGraphs, recall_weight: float
) -> Tensor | None:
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
    wanted = recall_weight * true_weights.sum()
    return best_cut(
        torch.cat([best[found], scores[clutter]]),
        lambda order: hits[order].cumsum(0) / (detected[order].cumsum(0) + wanted),
    )


def fit_characterness(
    model: SwtCrf, crf: CrfOutput, graphs: LabelledGraphs, config: ThresholdConfig
) -> None:
    """τ."""
    cut = character_threshold(crf.log_odds, model.supported(crf), graphs, config.recall_weight)
    _keep(model.decisions.characterness, cut)


@torch.no_grad()
def fit_thresholds(model: SwtCrf, graphs: LabelledGraphs, config: ThresholdConfig) -> None:
    """τ, the support rule, the linkage cut and τ_w, on the scores that prediction gives."""
    decisions, matches = model.decisions, graphs.matches
    crf = model.infer(graphs.candidates, graphs.images, graphs.pairs)
    weights = graphs.image_weights[graphs.candidates.image]
    fit_characterness(model, crf, graphs, config)
    if model.settings.support_rule:
        sure = crf.log_odds > decisions.characterness
        _keep(
            decisions.support, character_threshold(crf.support, sure, graphs, config.recall_weight)
        )
        fit_characterness(model, crf, graphs, config)

    edges, compatibility = graphs.pairs.edges, crf.potentials.compatibility
    first, second = matches.line[edges]
    judged = model.detected(crf)[edges].all(0) & (compatibility > 0.5)
    judged &= (first != NOTHING) | (second != NOTHING)
    cut = least_error_cut(
        compatibility[judged],
        (first == second)[judged],
        weights[edges[0, judged]],
        config.link_odds,
    )
    _keep(decisions.link, cut)

    lines, gaps = link_lines(crf, model.detected(crf), decisions.link)
    rows = torch.from_numpy(lines.candidate).to(model.device)
    gap = torch.from_numpy(gaps[1:]).float().to(model.device)
    before, after = matches.word[rows[:-1]], matches.word[rows[1:]]
    judged = gap.isfinite() & (before != NOTHING) & (after != NOTHING)
    cut = least_error_cut(
        gap[judged], (before != after)[judged], weights[rows[1:]][judged], config.break_odds
    )
    _keep(decisions.word_gap, cut)


def _keep(threshold: Tensor, cut: Tensor | None) -> None:
    if cut is not None:
        threshold.copy_(cut)
