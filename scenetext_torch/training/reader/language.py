"""Builds the reader's lexicon, and learns the weights of its prior by gradient."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.batching import batches
from scenetext_torch.reader.crops import CropBatch
from scenetext_torch.reader.decoding import Vocabulary
from scenetext_torch.reader.language import (
    TOKEN,
    LanguageModel,
    Lexicon,
    PriorWeights,
    folded,
    odd_cases,
)
from scenetext_torch.reader.network import FRAME, Reader
from scenetext_torch.reader.search import rival_readings
from scenetext_torch.training.reader.samples import ReaderSample
from scenetext_torch.training.reader.validation import reads_as

_START = PriorWeights(language=0.3)
_ROUNDS = 2
"""The weights steer the search, so the rivals are found again after the first fit."""
_LEXICON_WORDS, _MAIN_WORDS = 15_000, 100_000
"""Of each language, and of one that has half of the odds."""
_NO_WORD = -1e4


class Rivals(NamedTuple):
    """N samples with at most R rival readings each, of at most K tokens."""

    log_chance: Tensor
    """N×R, by the reader. −∞ pads."""
    right: Tensor
    characters: Tensor
    odd_cases: Tensor
    log_frequency: Tensor
    """N×R×K, by the lexicon."""
    letters: Tensor


def lexicon_frequencies(
    vocabularies: Sequence[tuple[float, str, dict[str, float]]],
) -> dict[str, float]:
    """The mixture of several languages' commonest words."""
    total = sum(share for share, *_ in vocabularies)
    mixed: dict[str, float] = defaultdict(float)
    for share, _, words in vocabularies:
        count = _MAIN_WORDS if 2 * share >= total else _LEXICON_WORDS
        for word in sorted(words, key=words.__getitem__, reverse=True)[:count]:
            mixed[folded(word)] += words[word] * share / total
    return mixed


def crf_scores(weights: PriorWeights, rivals: Rivals) -> Tensor:
    """N×R. It is `Prior` and the reader's own score, differentiable in the weights."""
    odds = rivals.log_frequency + weights.word_odds + weights.letter_cost * (rivals.letters + 1)
    prior = weights.language * softplus(odds).sum(2) + weights.insertion * rivals.characters
    return weights.sharpness * rivals.log_chance + prior + weights.odd_case * rivals.odd_cases


def rivals_of(
    readings: Sequence[Mapping[str, float]], truths: Sequence[TrueWord], lexicon: Lexicon
) -> Rivals:
    """Only samples that have both a right and a wrong reading teach anything."""
    rows = []
    for own, truth in zip(readings, truths, strict=True):
        right = [reads_as(text, truth) for text in own]
        if any(right) and not all(right):
            rows.append(list(zip(own.items(), right, strict=True)))
    most = max((len(TOKEN.findall(text)) for row in rows for (text, _), _ in row), default=0)
    shape = len(rows), max(map(len, rows), default=1)
    table, tokens = np.zeros((4, *shape)), np.zeros((2, *shape, most))
    table[0] = tokens[0] = _NO_WORD
    for n, row in enumerate(rows):
        for r, ((text, chance), is_right) in enumerate(row):
            table[:, n, r] = math.log(chance), is_right, len(text), odd_cases(text)
            for k, token in enumerate(TOKEN.findall(text)):
                tokens[:, n, r, k] = max(_NO_WORD, lexicon.log_probability(token)), len(token)
    return Rivals(*torch.from_numpy(table), *torch.from_numpy(tokens))


def learn_weights(rivals: Rivals, start: PriorWeights) -> PriorWeights:
    """They maximise the CRF's likelihood of the right readings, among their rivals."""
    first = torch.tensor(start, dtype=torch.float64)
    weights = first.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        scores = crf_scores(PriorWeights(*weights), rivals)
        right = scores.masked_fill(rivals.right == 0, -math.inf).logsumexp(1)
        total = (scores.logsumexp(1) - right).sum() + (weights - first).square().sum()
        total.backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    return PriorWeights(*weights.tolist())


@torch.no_grad()
def fit_language(language: LanguageModel, reader: Reader, samples: Sequence[ReaderSample]) -> None:
    """On samples that the reader has not learned from. The lexicon must have been set."""
    spelled = [
        (own.crop, own.word)
        for own in samples
        if own.word and set(own.word.text or "?") <= {*reader.alphabet, " "}
    ]
    vocabulary, frames = Vocabulary(reader.alphabet, unknown=True), []
    for batch in batches((crop for crop, _ in spelled), lambda crop: crop.columns, 2000):
        chances = reader.read_strip(CropBatch.of(batch)).letters.softmax(1).cpu()
        parts = chances.split([crop.pixels.shape[1] // FRAME for crop in batch])
        frames += [vocabulary.allowed(part.numpy()) for part in parts]
    unweighted = language.prior()
    assert unweighted
    prior = replace(unweighted, weights=_START)
    for _ in range(_ROUNDS):
        readings = [rival_readings(*own, vocabulary.letters, prior) for own in frames]
        rivals = rivals_of(readings, [word for _, word in spelled], prior.lexicon)
        prior = replace(prior, weights=learn_weights(rivals, _START))
    language.weights.copy_(torch.tensor(prior.weights))
