"""Beam search in the chain CRF over a reader's frames, whose state is the text so far."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import numpy as np

from scenetext_torch.reader.language import Prior

_BEAM = 8
_LEAST_CHANCE = 1e-3
"""A character that is less likely than this at a frame is never put there, whatever the prior."""
_BEAM_DEPTH = 9.0
"""A text whose score lies further below the best one's leaves the beam."""


def rival_readings(
    blank: np.ndarray, letters: np.ndarray, alphabet: str, prior: Prior
) -> dict[str, float]:
    """The best texts, each with the summed probability of its CTC paths that the search kept.

    `blank` is T probabilities, and `letters` is T×K for the K characters of `alphabet`.
    """
    options = defaultdict(list)
    frames, indices = np.nonzero(letters > _LEAST_CHANCE)
    for frame, index, chance in zip(
        frames.tolist(), indices.tolist(), letters[frames, indices].tolist(), strict=True
    ):
        options[frame].append((alphabet[index], chance))
    bonus = cache(lambda text: prior(text, finished=False) / prior.weights.sharpness)
    # For each text, the probability of its paths that end in a blank, and in its last character.
    beam = {"": [1.0, 0.0]}
    for frame, silent in enumerate(blank.tolist()):
        grown = defaultdict(
            lambda: [0.0, 0.0], {text: [sum(ends) * silent, 0.0] for text, ends in beam.items()}
        )
        for character, chance in options.get(frame, ()):
            for text, (after_blank, after_letter) in beam.items():
                if text.endswith(character):
                    grown[text][1] += after_letter * chance
                    grown[text + character][1] += after_blank * chance
                else:
                    grown[text + character][1] += (after_blank + after_letter) * chance
        beam = grown
        if frame in options:
            ranked = heapq.nlargest(
                _BEAM,
                (
                    (math.log(sum(ends) + 1e-300) + bonus(text), text)
                    for text, ends in grown.items()
                ),
            )
            beam = {
                text: grown[text] for score, text in ranked if score >= ranked[0][0] - _BEAM_DEPTH
            }
    readings: dict[str, float] = defaultdict(float)
    for text, ends in beam.items():
        readings[" ".join(text.split())] += sum(ends)
    return {text: chance for text, chance in readings.items() if chance > 0}


def best_reading(readings: Mapping[str, float], prior: Prior) -> tuple[str, float]:
    """The CRF's likeliest text, and its probability. What the search left out counts too."""
    sharpness = prior.weights.sharpness
    scores = {text: sharpness * math.log(chance) + prior(text) for text, chance in readings.items()}
    best = max(scores, key=scores.__getitem__)
    rest = max(1e-9, 1 - sum(readings.values())) ** sharpness * math.exp(
        min(50, prior.weights.insertion * len(best) - scores[best])
    )
    return best, 1 / (rest + sum(math.exp(score - scores[best]) for score in scores.values()))
