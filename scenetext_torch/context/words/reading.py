"""Reads each phrase whole and past its ends, and then each doubtful word in its own box."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.context.words.hypotheses import Hypotheses
from scenetext_torch.context.words.letters import Letters, Source
from scenetext_torch.context.words.phrases import Phrases, is_steep, phrases_of
from scenetext_torch.context.words.straightening import Unrolled, Unstacked
from scenetext_torch.detection.curves import Curve
from scenetext_torch.ops.rectangles import Rectangles, coordinates
from scenetext_torch.ops.spans import Spans
from scenetext_torch.reader.reading import Framing, Reading, ReadLines, Rereading, TextRegion

_PAST_ENDS = 0.6
"""In heights: room for one letter that was not detected."""
_SURE_LETTER = 0.9
_LONGEST_COLUMN = 8
_SAME_BAND, _SAME_BOX = 0.25, 0.12
"""In heights: how far the sides of a phrase, or a word, may lie from those of one that was read."""
_NOT_READ = Reading("", np.zeros(0), np.zeros(0), np.zeros((0, 4, 2)), 0, np.zeros(3), 0)


def unread_hypotheses(linked: LinkedCharacters) -> Hypotheses:
    phrases = phrases_of(linked)
    source = np.full(len(phrases), Source.UNREAD)
    return Hypotheses.of(linked, Letters(linked, phrases, [_NOT_READ] * len(phrases), source))


@dataclass(frozen=True)
class WordReader:
    linked: LinkedCharacters
    image: np.ndarray
    """Of each character."""
    pictures: Sequence[np.ndarray]
    """Each image's H×W×3 bytes."""
    read: ReadLines
    settings: Rereading
    reread_odds: float
    """As in `WordSettings`."""

    def hypotheses(self) -> Hypotheses:
        linked, phrases = self.linked, phrases_of(self.linked)
        readings, source = self._in_lines(phrases), np.full(len(phrases), Source.LINE)
        in_lines = Hypotheses.of(linked, Letters(linked, phrases, readings, source))
        # The first passes come first, one for each picture. Rereading the others gains nothing.
        first_pass = linked.characters.image.numpy()[in_lines.anchor] < len(self.pictures)
        doubtful = _doubtful(in_lines, first_pass, self.reread_odds)
        if not len(doubtful):
            return in_lines
        alone = self._alone(doubtful)
        index, straightened = self._straightened(doubtful, alone)
        # A curved word's box shows scraps of it, and their many copies would outvote the whole.
        pairs = zip(index.tolist(), straightened, strict=True)
        worse = [k for k, own in pairs if alone[k].legibility < own.legibility]
        kept = np.setdiff1d(range(len(alone)), worse)
        alone = [alone[k] for k in kept]
        source = np.r_[
            source, np.repeat([Source.ALONE, Source.STRAIGHTENED], [len(alone), len(index)])
        ]
        phrases = Phrases.join(phrases, doubtful[kept], doubtful[index])
        return Hypotheses.of(
            linked, Letters(linked, phrases, readings + alone + straightened, source)
        )

    def _in_lines(self, phrases: Phrases) -> list[Reading]:
        twin = self._twins(phrases, _SAME_BAND, inside=True)
        own = phrases[twin == np.arange(len(twin))]
        regions = self._regions(own, own.rectangles.extended(_PAST_ENDS))
        lines = Spans.of_labels(self.linked.grouping.line[own.characters.start])
        once = replace(self.settings, first=Framing(), framings=())
        found = self.read([regions[line] for line in lines], once)
        return _shared(found, twin)

    def _alone(self, words: Phrases) -> list[Reading]:
        twin = self._twins(words, _SAME_BOX, inside=False)
        own = words[twin == np.arange(len(twin))]
        regions = [[region] for region in self._regions(own, own.rectangles)]
        return _shared(self.read(regions, self.settings), twin)

    def _straightened(
        self, words: Phrases, alone: Sequence[Reading]
    ) -> tuple[np.ndarray, list[Reading]]:
        """Which words are curved, or illegible columns, and the readings of those."""
        rows: dict[int, Unrolled | Unstacked] = {}
        directions = words.characters.sum(self.linked.direction)
        columns = is_steep(directions) & (words.characters.lengths > 1)
        for index, span in enumerate(words.characters):
            picture, along = self.pictures[self.image[span.start]], directions[index]
            quads = coordinates(self.linked.corners[span])
            if curve := Curve.through(quads, coordinates(along)):
                rows[index] = Unrolled(picture, curve)
            elif columns[index] and alone[index].legibility < self.settings.legible:
                rows[index] = Unstacked(picture, quads, along)
        found = self.read([[row.region] for row in rows.values()], self.settings)
        pairs = zip(rows.values(), found, strict=True)
        return np.array([*rows], int), [row.in_image(reading) for row, (reading,) in pairs]

    def _regions(self, phrases: Phrases, rectangles: Rectangles) -> list[TextRegion]:
        pairs = zip(
            self.image[phrases.characters.start], coordinates(rectangles.corners), strict=True
        )
        return [TextRegion(self.pictures[image], quad) for image, quad in pairs]

    def _twins(self, phrases: Phrases, tolerance: float, *, inside: bool) -> np.ndarray:
        """For each, an earlier one in its place, whose reading serves it too; or else itself.

        With `inside`, it may be any stretch of the other.
        """
        rectangles, twin = phrases.rectangles, np.arange(len(phrases))
        first, second = rectangles.near_pairs(self.image[phrases.characters.start])
        left, top, right, bottom = rectangles.local_boxes(rectangles.corners[second], first).T
        beyond = np.array([-left, right - rectangles.aspect[first]])
        apart = np.r_[beyond if inside else np.abs(beyond), np.abs([top, bottom - 1])].max(0)
        same = (apart < tolerance) & (
            (rectangles.along[first] / rectangles.along[second]).real > 0.9
        )
        same &= ~np.isin(first, second[same])
        twin[second[same]] = first[same]
        return twin


def _shared(lines: Sequence[Sequence[Reading]], twin: np.ndarray) -> list[Reading]:
    """From the readings of those that are their own twins."""
    readings = [*chain(*lines)]
    return [readings[k] for k in np.unique(twin, return_inverse=True)[1].tolist()]


def _doubtful(words: Hypotheses, eligible: np.ndarray, least_odds: float) -> Phrases:
    """The linked words that their lines' readings leave in doubt, with any marks that those add."""
    linked, (corners, outlines) = words.linked, words.outlines
    settled = words.by_spaces & (words.letters.min(words.table.confidence) > _SURE_LETTER)
    settled[words.letters.owner[words.undetected]] = False
    likely = words.characters.mean(linked.log_odds) > least_odds
    index = np.flatnonzero(eligible & words.by_links & likely & ~settled)
    own = words.characters[index]
    # What looks like a short vertical word may be a column of lone figures.
    short = (own.lengths > 1) & (own.lengths <= _LONGEST_COLUMN)
    figures = own[short & is_steep(own.sum(linked.direction))].rows
    whole = Phrases.around(linked, own, (corners, outlines[index]))
    return Phrases.join(whole, Phrases.around(linked, Spans(figures, figures + 1)))
