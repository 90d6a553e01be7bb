"""Reads each phrase whole and past its ends, and then each doubtful word in its own box."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.context.phrases import Phrase, phrases_of
from scenetext_torch.context.word_proposals import Proposal, ReadPhrase
from scenetext_torch.ops.geometry import boxes_of, quads_of, sides
from scenetext_torch.reader.crops import RectifiedCrop, inner_quad
from scenetext_torch.reader.reading import Reading, ReadLines, TextRegion

_PAST_ENDS = 0.8
"""In heights: room for one letter that was not detected."""
_SURE_LETTER = 0.9


def read_words(
    linked: LinkedCharacters, images: Sequence[np.ndarray], read: ReadLines, legible: float
) -> list[Proposal]:
    """Images are H×W×3 bytes, one for each that the characters name."""
    found = list(phrases_of(linked))
    lines = groupby((phrase for phrase, _ in found), lambda phrase: phrase.line)
    regions = [[_extended(images[own.image], own.quad) for own in line] for _, line in lines]
    proposals, doubtful = [], []
    for (phrase, words), reading in zip(found, chain(*read(regions)), strict=True):
        own = list(ReadPhrase(linked, phrase, reading, alone=False).words())
        settled = {
            word.rows[0]
            for word, cues in own
            if cues.by_links and cues.by_spaces
            if not cues.undetected_letters and word.letter_confidence.min() > _SURE_LETTER
        }
        proposals += own
        doubtful += [word for word in words if word.rows[0] not in settled]
    for word, reading in zip(doubtful, _read_alone(doubtful, images, read, legible), strict=True):
        proposals += ReadPhrase(linked, word, reading, alone=True).words()
    return proposals


def _extended(image: np.ndarray, quad: np.ndarray) -> TextRegion:
    length, height = sides(quad)
    step = (quad[1] - quad[0]) * _PAST_ENDS * height / length
    return TextRegion(image, quad + np.outer([-1, 1, 1, -1], step))


def _read_alone(
    words: Sequence[Phrase], images: Sequence[np.ndarray], read: ReadLines, legible: float
) -> list[Reading]:
    readings = [*chain(*read([[TextRegion(images[word.image], word.quad)] for word in words]))]
    columns = [
        index
        for index, (word, reading) in enumerate(zip(words, readings, strict=True))
        if len(word.rows) > 1 and abs(word.direction[1]) > 3 * abs(word.direction[0])
        if reading.legibility < legible
    ]
    rows = [_Unstacked(words[index], images[words[index].image]) for index in columns]
    for index, row, (reading,) in zip(columns, rows, read([[r.place] for r in rows]), strict=True):
        if not reading.quarters and reading.legibility > readings[index].legibility:
            readings[index] = row.in_image(reading)
    return readings


class _Unstacked:
    """A column's characters side by side, in case they stand upright as on a hotel's sign."""

    def __init__(self, word: Phrase, image: np.ndarray) -> None:
        boxes = boxes_of(word.quads)
        self._boxes = boxes = boxes[boxes[:, 1].argsort()]
        self._quarters = 0 if word.direction[1] > 0 else 2
        cells = boxes.copy()
        cells[:, 1] = np.minimum(boxes[:, 1], boxes[:, 3] - np.median(boxes[:, 3] - boxes[:, 1]))
        pieces = [RectifiedCrop.cut(image, quad).pixels[:, 2:-2] for quad in quads_of(cells)]
        self._ends = np.cumsum([piece.shape[1] for piece in pieces])
        self.place = TextRegion(np.hstack(pieces), inner_quad(self._ends[-1]))

    def in_image(self, reading: Reading) -> Reading:
        cell = self._ends[:-1].searchsorted(reading.quads[..., 0].mean(1))
        kept = np.array([letter != " " for letter in reading.text], bool)
        text, quads = reading.text.replace(" ", ""), quads_of(self._boxes[cell[kept]])
        sure, reading = (
            reading.confidence[kept],
            replace(reading, posterior=reading.posterior[kept]),
        )
        return replace(reading, text=text, confidence=sure, quads=quads, quarters=self._quarters)
