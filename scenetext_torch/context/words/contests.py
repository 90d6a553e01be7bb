"""Which words beat which, for the picture that explains a result."""

import numpy as np

from scenetext_torch.context.words.crf import EXACT, LABELS, NO_WORD
from scenetext_torch.context.words.decoding import winners
from scenetext_torch.context.words.graph import WordGraph
from scenetext_torch.context.words.letters import Source
from scenetext_torch.detection.explanation import Contests, Rival
from scenetext_torch.ops.rectangles import coordinates


def contests_of(graph: WordGraph, alone: np.ndarray, marginals: np.ndarray) -> Contests:
    """From the W×3 chances by each word's own cues, and in the CRF."""
    words, quads = graph.words, coordinates(graph.rectangles.corners)
    worth = marginals @ LABELS

    def rival(k: int) -> Rival:
        origin = [Source(words.table.source[words.reading[k]]).name.lower()]
        origin += ["links"] * int(words.by_links[k]) + ["spaces"] * int(words.by_spaces[k])
        origin += ["further pass"] * int(graph.further[k])
        before, after = ((1 - own[k, NO_WORD], own[k, EXACT]) for own in (alone, marginals))
        return Rival(quads[k], words.texts[k], ", ".join(origin), before, after)

    # A word that lost to several winners is shown with the best of them.
    best, pairs = winners(graph, marginals), graph.rivals
    pairs = np.c_[pairs, pairs[::-1]]
    pairs = pairs[:, np.isin(pairs[0], best)]
    winner = np.arange(len(words))
    first, second = pairs[:, worth[pairs[0]].argsort()]
    winner[second] = first
    contests: dict[int, list[Rival]] = {k: [rival(k)] for k in best.tolist()}
    for k in (-worth).argsort().tolist():
        if winner[k] != k:
            contests[winner[k]].append(rival(k))
    return sorted(contests.values(), key=_best_other_text, reverse=True)


def _best_other_text(contest: list[Rival]) -> float:
    return max((sum(own.after) for own in contest if own.text != contest[0].text), default=0)
