"""Beam search in the chain CRF over a reader's frames, whose state is the text so far."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import groupby

import numpy as np

from scenetext_torch.reader.language import Prior

_BEAM = 12
_BEAM_DEPTH = 7.0
"""A text whose score lies further below the best one's leaves the beam."""
_LEAST_CHANCE, _MOST_OPTIONS = 1e-3, 5
"""Only a frame's likeliest characters are put there, whatever the prior."""


def rival_readings(
    blank: np.ndarray, letters: np.ndarray, alphabet: str, prior: Prior
) -> dict[str, float]:
    """The best texts, each with the summed probability of its CTC paths that the search kept.

    `blank` is T probabilities, and `letters` is T×K for the K characters of `alphabet`.
    """
    sharpness, depth = prior.weights.sharpness, math.exp(-_BEAM_DEPTH)
    score = cache(lambda text: prior(text, finished=False) / sharpness)
    # For each text, the probability of its paths that end in a blank, and in its last character.
    beam = {"": [1.0, 0.0]}
    for silent, options in _steps(blank, letters, alphabet):
        grown = {text: [(ends[0] + ends[1]) * silent, 0.0] for text, ends in beam.items()}
        if not options:
            beam = grown
            continue
        # The prior is slow, so a new text is ranked with the prior of the one that it grew from.
        top = max(scores := [*map(score, beam)])
        odds = {text: math.exp(own - top) for text, own in zip(beam, scores, strict=True)}
        for text, (after_blank, after_letter) in beam.items():
            for character, chance in options:
                paths = (after_blank + after_letter) * chance
                if text.endswith(character):
                    grown[text][1] += after_letter * chance
                    paths = after_blank * chance
                grown.setdefault(text + character, [0.0, 0.0])[1] += paths
        ranked = [
            ((ends[0] + ends[1]) * odds[text if text in odds else text[:-1]], text)
            for text, ends in grown.items()
        ]
        ranked.sort(reverse=True)
        beam = {text: grown[text] for own, text in ranked[:_BEAM] if own >= depth * ranked[0][0]}
    readings: dict[str, float] = defaultdict(float)
    for text, ends in beam.items():
        readings[" ".join(text.split())] += sum(ends)
    return {text: chance for text, chance in readings.items() if chance > 0}


def _steps(
    blank: np.ndarray, letters: np.ndarray, alphabet: str
) -> Iterator[tuple[float, list[tuple[str, float]]]]:
    """Each frame's chance of a blank, and the characters that are worth trying there.

    A run of frames that have none is one step.
    """
    frames, indices = np.divmod(np.flatnonzero(letters > _LEAST_CHANCE), letters.shape[1])
    chances = letters[frames, indices]
    options = defaultdict(list)
    order = np.argsort(-chances)
    columns = (column[order].tolist() for column in (frames, indices, chances))
    for frame, index, chance in zip(*columns, strict=True):
        options[frame].append((alphabet[index], chance))
    silent = blank.tolist()
    for busy, run in groupby(range(len(silent)), options.__contains__):
        if busy:
            yield from ((silent[frame], options[frame][:_MOST_OPTIONS]) for frame in run)
        else:
            yield math.prod(silent[frame] for frame in run), []


def best_reading(readings: Mapping[str, float], prior: Prior) -> tuple[str, float]:
    """The CRF's likeliest text, and its probability. What the search left out counts too."""
    sharpness = prior.weights.sharpness
    scores = {text: sharpness * math.log(chance) + prior(text) for text, chance in readings.items()}
    best = max(scores, key=scores.__getitem__)
    rest = max(1e-9, 1 - sum(readings.values())) ** sharpness * math.exp(
        min(50, prior.weights.insertion * len(best) - scores[best])
    )
    return best, 1 / (rest + sum(math.exp(score - scores[best]) for score in scores.values()))
