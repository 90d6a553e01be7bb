"""Fits τ, links, word breaks and the confidence of words, to the scores that prediction gives."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.detection.assembly import words_of
from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.metrics.matching import MatchCounts, count_matches
from scenetext_torch.ops.probabilities import sigmoid
from scenetext_torch.swt.cues import Evidence
from scenetext_torch.swt.decisions import Perceptron, perceive
from scenetext_torch.swt.grouping import link_lines
from scenetext_torch.swt.model import SwtCrf
from scenetext_torch.training.matching import NOTHING, right_words
from scenetext_torch.training.swt.config import DecisionConfig
from scenetext_torch.training.swt.data import ImageGraphs
from scenetext_torch.training.swt.graphs import LabelledGraphs

_FEWEST = 10
"""With fewer examples of either answer, a perceptron is left as it is."""
_CONFIDENCES = 0.2, 0.3, 0.4, 0.5, 0.6


@torch.no_grad()
def fit_decisions(
    model: SwtCrf, examples: Sequence[ImageGraphs], config: DecisionConfig, protocol: str
) -> None:
    """As in the paper, τ is the value that gives the best F over words."""
    graphs = LabelledGraphs.join([example.last for example in examples])
    crf = model.infer(graphs.candidates, graphs.images, graphs.pairs)

    def f_at(characterness: float) -> float:
        model.decisions.characterness.fill_(characterness)
        return _fit_confidence(model, crf, examples, config, protocol)

    model.decisions.characterness.fill_(float(np.median(config.characterness)))
    _fit_grouping(model, crf, graphs, config)
    f_at(max(config.characterness, key=f_at))


def _fit_grouping(
    model: SwtCrf, crf: CrfOutput, graphs: LabelledGraphs, config: DecisionConfig
) -> None:
    evidence, decisions = Evidence.of(crf), model.decisions
    columns = model.detected(crf), graphs.matches.line, graphs.matches.word, graphs.image_weights
    detected, line, word, image_weights = (column.cpu().numpy() for column in columns)
    weights = image_weights[evidence.image]

    first, second = evidence.edges
    judged = detected[first] & detected[second] & (np.maximum(line[first], line[second]) != NOTHING)
    same, cues = (line[first] == line[second])[judged], evidence.link_cues(judged)
    fit_perceptron(decisions.same_line, cues, same, weights[first[judged]], 0, config.l2)

    lines = link_lines(evidence, detected, decisions.same_line, model.settings.linkage)
    before, after = word[lines.candidate[:-1]], word[lines.candidate[1:]]
    judged = (np.diff(lines.line) == 0) & (before != NOTHING) & (after != NOTHING)
    cues, weights = evidence.gap_cues(lines)[1:][judged], weights[lines.candidate[1:]][judged]
    breaks = (before != after)[judged]
    fit_perceptron(decisions.word_break, cues, breaks, weights, config.break_units, config.l2)


def _fit_confidence(
    model: SwtCrf,
    crf: CrfOutput,
    examples: Sequence[ImageGraphs],
    config: DecisionConfig,
    protocol: str,
) -> float:
    """The chance that a word is right, and the least to report. Gives the F that they reach."""
    hypotheses, table = model.hypotheses(crf, read=False)
    cues = table.double().numpy()
    rows: list[list[int]] = [[] for _ in examples]
    words = words_of(hypotheses, [example.size for example in examples], model.settings.margin)
    for row, hypothesis in enumerate(hypotheses):
        rows[hypothesis.image].append(row)
    right, weights = np.zeros(len(words), bool), np.zeros(len(words))
    for own, example in zip(rows, examples, strict=True):
        right[own], counted = right_words(example.truth.words, [words[row] for row in own])
        weights[own] = counted / (len(own) + 3)
    fit_perceptron(model.decisions.confidence, cues, right, weights, 0, config.l2)
    chances = sigmoid(model.decisions.confidence(cues))

    def f_over(least: float) -> float:
        reported = ([words[row] for row in own if chances[row] >= least] for own in rows)
        pairs = zip(examples, reported, strict=True)
        counts = (count_matches(protocol, example.truth.words, own) for example, own in pairs)
        return MatchCounts.total(counts).metrics()["f"]

    f, least = max((f_over(least), least) for least in _CONFIDENCES)
    model.decisions.least_confidence.fill_(least)
    return f


@torch.inference_mode(False)
@torch.enable_grad()
def fit_perceptron(
    perceptron: Perceptron,
    cues: np.ndarray,
    answers: np.ndarray,
    weights: np.ndarray,
    units: int,
    l2: float,
) -> None:
    """Weighted cross-entropy by L-BFGS, on standardised cues and always from the same start."""
    if min(np.count_nonzero(weights[own]) for own in (answers, ~answers)) < _FEWEST:
        return
    mean, scale = cues.mean(0), cues.std(0) + 1e-3
    start = np.random.default_rng(0).normal(0, 0.2, (units + 1, cues.shape[1] + 2))
    arrays = (cues - mean) / scale, answers, weights / weights.sum(), start[:, 1:], start[1:, 0]
    standard, targets, shares, inputs, outputs = (
        torch.tensor(array.copy(), dtype=torch.float32, device="cpu") for array in arrays
    )
    parameters = [inputs.requires_grad_(), outputs.requires_grad_()]
    optimizer = torch.optim.LBFGS(parameters, 1, 80, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        odds = perceive(standard, inputs, outputs)
        entropy = functional.binary_cross_entropy_with_logits(
            odds, targets, shares, reduction="sum"
        )
        total = entropy + l2 * (inputs[:, :-1].square().sum() + outputs.square().sum())
        total.backward()
        return total

    optimizer.step(loss)
    slopes = inputs.detach().numpy()[:, :-1] / scale
    folded = np.c_[slopes, inputs.detach().numpy()[:, -1] - slopes @ mean]
    perceptron.store(inputs=torch.from_numpy(folded), outputs=outputs.detach())
