"""The losses of `context_crf` on its candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.context.linking import LinkedCrfOutput
from scenetext_torch.context.potentials import LearnedCandidates
from scenetext_torch.context.recogniser import GLYPHS
from scenetext_torch.crf import UNLABELLED
from scenetext_torch.data.truth import TrueWord, Truth
from scenetext_torch.ops.containers import TensorTable
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.training.config import DetectorConfig
from scenetext_torch.training.matching import (
    NOTHING,
    count_characters,
    framed_overlaps,
    match,
    true_characters,
    true_lines,
)

_LEAST_HEIGHT = 4.0
"""Words lower than this many pixels are neither asked for nor held against the model."""


@dataclass(frozen=True)
class Targets(TensorTable):
    """For N candidates; `NOTHING` where the labels do not tell."""

    label: Tensor
    character: Tensor
    """1 where it is some character, though perhaps not that character's best candidate."""
    letter: Tensor
    upside_down: Tensor
    word: Tensor
    line: Tensor


def targets(candidates: LearnedCandidates, truths: Sequence[Truth]) -> Targets:
    host = to_device(candidates, HOST)
    rows = [(host.image == image).nonzero()[:, 0] for image in range(len(truths))]
    parts = [_targets(host[own], truth) for own, truth in zip(rows, truths, strict=True)]
    return to_device(Targets.join(parts)[torch.cat(rows).argsort()], candidates.image.device)


def candidate_losses(
    crf: LinkedCrfOutput, truths: Sequence[Truth], config: DetectorConfig
) -> tuple[Tensor, dict[str, Tensor]]:
    """The CRF's loss for each image, and the auxiliary ones of the recogniser and the links."""
    found, pairs, field, terms = crf.candidates, crf.pairs, crf.potentials.field, crf.terms
    true = targets(found, truths)
    counts = found.centre.new_tensor([count_characters(truth) for truth in truths])
    # A page counts for more than a sign, but not by as much as it has more letters.
    per_image = (counts + 10).rsqrt() / (4 * len(truths))
    weights = per_image[found.image]

    def entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        known = (target != NOTHING) * weight
        return functional.binary_cross_entropy_with_logits(
            logits, target.to(logits), known, reduction="sum"
        )

    def same(group: Tensor) -> Tensor:
        first, second = group[pairs.edges]
        return torch.where(
            (first == NOTHING) | (second == NOTHING), NOTHING, (first == second).long()
        )

    logits = found.letter_logits[torch.arange(len(found)), true.upside_down.clamp(min=0)]
    letters = functional.cross_entropy(logits, true.letter, ignore_index=NOTHING, reduction="none")
    clutter = torch.where(true.character == NOTHING, NOTHING, 1 - true.character)
    pair_weights = weights[pairs.first]
    return config.crf_loss(field, true.label) * per_image, {
        "letters": (letters * weights).sum(),
        "clutter": entropy(found.clutter, clutter, weights),
        "upside_down": entropy(found.upside_down, true.upside_down, weights),
        "word_links": entropy(terms.same_word, same(true.word), pair_weights),
        "line_links": entropy(terms.same_line, same(true.line), pair_weights),
    }


def _targets(candidates: LearnedCandidates, truth: Truth) -> Targets:
    marked = [TrueWord(w.quad, ignored=True) if _too_small(w) else w for w in truth.words]
    words = [word for word in marked if not word.ignored]
    matches = match(candidates, Truth(tuple(marked)), as_good=0.97)
    label, covered, word = (
        v.numpy().copy() for v in (matches.label, matches.character, matches.word)
    )
    character = np.where(covered != NOTHING, 1, label)
    letter, upside_down, line = np.full((3, len(label)), NOTHING)
    if words and len(label):
        inside = framed_overlaps(
            candidates.quads.detach().numpy(), np.stack([w.quad for w in words])
        )[1]
        stray = (covered == NOTHING) & (inside.max(1) > 0.6)
        word[stray] = inside.argmax(1)[stray]
        placed = word != NOTHING
        exact = np.array([w.tight and w.characters is not None for w in words])[word] & placed
        # With true boxes, a character's other candidates are its rivals. With mere cuts, which
        # miss punctuation and stand off the letters, nothing inside a word is surely wrong.
        label[exact & (covered != NOTHING) & (label != 1)] = 0
        label[stray & ~exact] = character[stray & ~exact] = UNLABELLED
        line[placed] = true_lines(words)[word[placed]]

        letters = np.concatenate([_letters(w) for w in words])
        letter[covered != NOTHING] = letters[covered[covered != NOTHING]]
        along = np.stack([w.quad[1] - w.quad[0] for w in words])[word]
        agreement = (along * candidates.direction.detach().numpy()).sum(1)
        parallel = (covered != NOTHING) & (abs(agreement) > 0.8 * np.linalg.norm(along, axis=1))
        upside_down[parallel], letter[~parallel] = agreement[parallel] < 0, NOTHING
    return Targets(*map(torch.from_numpy, (label, character, letter, upside_down, word, line)))


def _too_small(word: TrueWord) -> bool:
    return bool(np.linalg.norm(word.quad[3] - word.quad[0]) < _LEAST_HEIGHT)


def _letters(word: TrueWord) -> list[int]:
    count = len(true_characters(word))
    if word.characters is None or len(word.text or "") != count:
        return [NOTHING] * count
    return [GLYPHS.find(letter) for letter in word.text or ""]
