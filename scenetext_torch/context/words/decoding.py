"""From the word CRF's marginals to the words that are reported."""

import numpy as np
import torch

from scenetext_torch.context.words.crf import EXACT, LABELS, NO_WORD
from scenetext_torch.context.words.graph import WordGraph
from scenetext_torch.context.words.letters import Source
from scenetext_torch.detection.graph import unbeaten
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.ops.probabilities import sigmoid
from scenetext_torch.ops.rectangles import coordinates
from scenetext_torch.reader.alphabet import UNKNOWN

_SAME_WAY = 0.7
"""The cosine of the angle between two words."""


def winners(graph: WordGraph, marginals: np.ndarray) -> np.ndarray:
    """From W×3: of the words that claim the same ink, the one whose expected label is highest."""
    rivals = torch.from_numpy(graph.rivals)
    return np.flatnonzero(unbeaten(rivals, torch.from_numpy(-marginals @ LABELS)))


def reported(graph: WordGraph, marginals: np.ndarray, least: float) -> list[WordHypothesis]:
    """The winners that have at least this confidence, line by line."""
    index = winners(graph, marginals)
    words = word_list(graph, marginals, index[1 - marginals[index, NO_WORD] >= least])
    return sorted(words, key=lambda word: (word.image, word.line))


def word_list(
    graph: WordGraph, marginals: np.ndarray, index: np.ndarray | None = None
) -> list[WordHypothesis]:
    """A graph's words, or some. Their `rows` count all the character CRF's candidates."""
    index, line = np.arange(len(marginals)) if index is None else index, _lines(graph)
    words, table, linked = graph.words, graph.words.table, graph.words.linked
    corners, outlines = words.outlines
    quads, letter_quads, direction = map(coordinates, (corners, table.corners, words.direction))
    result = []
    spans = words.characters[index], words.letters[index], outlines[index]
    for k, characters, letters, outline in zip(index.tolist(), *spans, strict=True):
        rows, own, text = linked.rows[characters], quads[outline], words.texts[k]
        place = int(graph.image[k]), int(line[k]), rows, own, direction[k]
        confidence = float(1 - marginals[k, NO_WORD])
        if table.source[words.reading[k]] == Source.UNREAD:
            sure = sigmoid(linked.log_odds[characters])
            result.append(WordHypothesis(*place, confidence, [""] * len(rows), sure, own))
        else:
            kept = letters.start + np.flatnonzero(~table.is_space[letters])
            exact = float(marginals[k, EXACT]) if text and UNKNOWN not in text else 0.0
            spelled = text, table.confidence[kept], letter_quads[kept], exact
            result.append(WordHypothesis(*place, confidence, *spelled))
    return result


def _lines(graph: WordGraph) -> np.ndarray:
    """Each word's line. One of a further pass joins a first pass's that runs its way there."""
    line = graph.words.linked.grouping.line[graph.words.anchor]
    ends = graph.rivals  # The closest pair comes last, and so stays.
    first, later = np.where(graph.further[ends[0]], ends[::-1], ends)
    along = graph.rectangles.along
    across = graph.further[later] & ~graph.further[first] & ~graph.words.across_line[first]
    across &= (along[first] / along[later]).real > _SAME_WAY
    first, later = first[across], later[across]
    joined = np.arange(line.max(initial=0) + 1)
    joined[line[later]] = line[first]
    result = joined[line]
    result[later] = line[first]
    return np.where(graph.words.across_line, len(joined) + np.arange(len(line)), result)
