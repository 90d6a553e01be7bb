"""What the word CRF's unary potential sees of a hypothesis. Each cue has a size of about 1."""

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.context.linking import NO_LINK
from scenetext_torch.context.potentials import LearnedCandidates
from scenetext_torch.context.words.hypotheses import Hypotheses
from scenetext_torch.context.words.letters import Source
from scenetext_torch.detection.words import mean_of_rows
from scenetext_torch.ops.rectangles import Rectangles
from scenetext_torch.ops.spans import Spans
from scenetext_torch.reader.alphabet import UNKNOWN
from scenetext_torch.reader.confidence import CASELESS
from scenetext_torch.reader.language import Prior, odd_cases

WORD_CUES = 59
_COMMON = list(" .,:!?-'’")
"""Marks that are often read, and so seldom by mistake."""


def character_cues(found: LearnedCandidates, log_odds: Tensor) -> Tensor:
    """N×6, differentiable."""
    fill = (found.size[:, 1] / found.word_height).log().abs()
    sure, clutter = log_odds.clamp(max=10) / 4, found.clutter.clamp(-10, 10) / 4
    named = found.letter_logits.log_softmax(2).amax((1, 2))
    doubt = 4 * (-log_odds).sigmoid()
    return torch.stack([sure, doubt, clutter, 2 * fill, named, found.log_height_in_view], 1)


def word_cues(
    words: Hypotheses,
    characters: Tensor,
    rectangles: Rectangles,
    further: np.ndarray,
    prior: Prior | None,
) -> Tensor:
    """W×`WORD_CUES`. `characters` is `character_cues` of all candidates.

    `further` marks the words of any pass but the first.
    """
    means = mean_of_rows(
        characters, words.linked.rows[words.characters.rows], words.characters.lengths
    )
    source = words.table.source[words.reading] == np.array(Source)[:, None]
    letters = np.array([*_spaces(words), *_reading(words), *_spelling(words, prior)], float)
    letters = np.where(words.letters.lengths, letters, 0)
    cues = [
        further,
        *source,
        *_links(words),
        *_gaps(words, rectangles),
        *_shape(words, rectangles),
        *letters,
        *_spaces_in_line(words),
    ]
    return torch.cat([means, means.new_tensor(np.array(cues, "f4").T)], 1)


def _links(words: Hypotheses) -> list[np.ndarray]:
    """What speaks for a word's two ends, and against any cut inside it."""
    own, link = words.characters, np.append(words.linked.link, NO_LINK)
    looser, tighter = np.sort(link[[own.start, own.stop]], axis=0)
    weakest = _after_first(own).min(link, -NO_LINK)
    share = own.lengths / words.table.phrases.characters.lengths[words.reading]
    least = own.min(words.linked.log_odds).clip(max=8)
    return [words.by_links, looser / 4, tighter / 4, weakest / 4, share, least / 4]


def _gaps(words: Hypotheses, rectangles: Rectangles) -> list[np.ndarray]:
    """Between characters: the mean and the widest inside a word, and the narrower at its ends."""
    linked, own = words.linked, words.characters
    centres, widths = linked.corners.mean(1), linked.characters.size[:, 0].numpy()
    gaps = np.abs(np.diff(centres)) - (widths[1:] + widths[:-1]) / 2
    gaps = np.r_[np.inf, np.where(np.diff(linked.grouping.line), np.inf, gaps), np.inf]
    inner = _after_first(own)
    each = inner.mean(gaps), inner.max(gaps), gaps[[own.start, own.stop]].min(0)
    return [3 * (gap / rectangles.height).clip(-0.2, 1) for gap in each]


def _after_first(characters: Spans) -> Spans:
    """A link or a gap is stored with the character after it, so these are a word's inner ones."""
    return Spans(np.minimum(characters.start + 1, characters.stop), characters.stop)


def _shape(words: Hypotheses, rectangles: Rectangles) -> list[np.ndarray]:
    count, height = words.characters.lengths.clip(1), rectangles.height
    return [
        1 / count,
        np.log(count) / 2,
        words.characters.lengths == 0,
        np.log(rectangles.aspect / count).clip(-3, 3),
        np.log(height / 24).clip(-3, 3) / 2,
        rectangles.along.real,
        np.abs(rectangles.along.imag),
    ]


def _spaces(words: Hypotheses) -> list[np.ndarray]:
    """The same by the reader, and how well its letters meet the characters."""
    table, own, whole = words.table, words.letters, words.table.spans[words.reading]
    space = np.append(table.confidence * table.is_space, 0)
    before = np.where(own.start > whole.start, space[own.start - 1], 1)
    after = np.where(own.stop < whole.stop, space[own.stop], 1)
    low, high = table.extent(own)
    first, last = table.character_extent(words.reading, words.characters)
    return [
        words.by_spaces,
        2 * np.minimum(before, after),
        2 * np.maximum(before, after),
        2 * own.max(space),
        np.bincount(own.owner, words.undetected, len(words)).clip(max=4) / 2,
        np.maximum(low - first, last - high).clip(-0.5, 1) * 2,
        2 * own.mean(table.detected) - 1,
        2 * np.log((own.lengths + 1) / (words.characters.lengths + 1)),
    ]


def _spaces_in_line(words: Hypotheses) -> list[np.ndarray]:
    """The same in the reading of its whole line: a piece of a word, read alone, looks whole."""
    table, own = words.table, words.characters
    in_line, reading = table.source == Source.LINE, table.spans.owner
    spaces = np.flatnonzero(table.is_space & in_line[reading])
    chance, phrases = np.zeros(len(words.linked.link) + 1), table.phrases.characters[in_line]
    np.maximum.at(chance, table.next_character[spaces], table.confidence[spaces])
    chance[[phrases.start, phrases.stop]] = 1
    weaker, stronger = np.sort(chance[[own.start, own.stop]], axis=0)
    return [2 * weaker, 2 * stronger, 2 * _after_first(own).max(chance)]


def _reading(words: Hypotheses) -> list[np.ndarray]:
    """How sure the reader is."""
    table, own = words.table, words.letters
    rows = [(each.legibility, each.text_odds, each.turned_odds) for each in table.readings]
    legibility, text_odds, turned_odds = np.reshape(rows, (-1, 3)).T
    each = np.where(table.symbols == UNKNOWN, legibility[table.spans.owner], table.confidence)
    product = np.exp(own.sum(np.log(each + 1e-6)))
    posterior = own.min(table.posterior)
    sure = np.where(np.isnan(posterior), product, posterior).clip(0, 1)
    ends = np.append(each, 0)[[own.start, own.stop - 1]].min(0)
    return [
        np.ones(len(words)),
        np.log((sure + 1e-4) / (1 - sure + 1e-4)) / 4,
        2 * own.min(each) - 1,
        2 * ends - 1,
        4 * own.mean(each) - 3,
        4 * legibility[words.reading] - 3,
        text_odds[words.reading].clip(-10, 10) / 4,
        turned_odds[words.reading].clip(-10, 10) / 4,
        table.quarters[words.reading] != 0,
    ]


def _spelling(words: Hypotheses, prior: Prior | None) -> list[np.ndarray]:
    """What kind of text it is."""
    symbols, own = words.table.symbols, words.letters
    plain = np.append(np.strings.isalnum(symbols), True)
    rows = {
        text: (
            min(2, odd_cases(text)),
            CASELESS.issuperset(text),
            UNKNOWN in text,
            prior(text) / (len(text) + 1) if prior else 0,
        )
        for text in set(words.texts)
    }
    return [
        own.mean(np.strings.isalpha(symbols)),
        own.mean(np.strings.isdigit(symbols)),
        own.mean(np.strings.isupper(symbols)),
        own.max(plain),
        ~plain[own.start],
        ~plain[own.stop - 1],
        1 / own.lengths.clip(1),
        own.max(~np.isin(symbols, _COMMON) & ~plain[:-1]),
        *np.reshape([rows[text] for text in words.texts], (-1, 4)).T,
    ]
