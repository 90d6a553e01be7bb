"""Reads detected words, which may turn or split them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from scenetext_torch.detection.assembly import enclose
from scenetext_torch.detection.drafts import Draft
from scenetext_torch.geometry import boxes_of, quads_of
from scenetext_torch.recognition.reading import LEGIBLE, Place, Reading
from scenetext_torch.recognition.word_strip import UprightWord, inner_quad

_MARGIN = 0.03
"""The reader learned on boxes that are about this share of their height outside the strokes."""


def read_drafts(
    drafts: Sequence[Draft],
    images: Sequence[np.ndarray],
    read: Callable[[Sequence[Sequence[Place]]], list[list[Reading]]],
) -> list[Draft]:
    """Drafts come line by line, and images are H×W×3 bytes."""
    places = [
        [Place(images[d.image], enclose(d.ink, d.direction, _MARGIN)[1]) for d in line]
        for _, line in groupby(drafts, lambda draft: draft.line)
    ]
    readings = list(chain(*read(places)))
    columns = [
        index
        for index, (draft, reading) in enumerate(zip(drafts, readings, strict=True))
        if len(draft.ink) > 1 and abs(draft.direction[1]) > 3 * abs(draft.direction[0])
        if reading.legibility < LEGIBLE
    ]
    rows = [_Unstacked(drafts[index], images[drafts[index].image]) for index in columns]
    for index, row, (reading,) in zip(columns, rows, read([[r.place] for r in rows]), strict=True):
        if not reading.quarters and reading.legibility > readings[index].legibility:
            readings[index] = row.in_image(reading)
    return [part for pair in zip(drafts, readings, strict=True) for part in Draft.read_as(*pair)]


class _Unstacked:
    """A column's characters side by side, in case they stand upright as on a hotel's sign."""

    def __init__(self, draft: Draft, image: np.ndarray) -> None:
        boxes = boxes_of(draft.ink)
        self._boxes = boxes = boxes[boxes[:, 1].argsort()]
        self._quarters = 0 if draft.direction[1] > 0 else 2
        cells = boxes.copy()
        cells[:, 1] = np.minimum(boxes[:, 1], boxes[:, 3] - np.median(boxes[:, 3] - boxes[:, 1]))
        pieces = [UprightWord.cut(image, quad).pixels[:, 2:-2] for quad in quads_of(cells)]
        self._ends = np.cumsum([piece.shape[1] for piece in pieces])
        self.place = Place(np.hstack(pieces), inner_quad(self._ends[-1]))

    def in_image(self, reading: Reading) -> Reading:
        cell = self._ends[:-1].searchsorted(reading.quads[..., 0].mean(1))
        kept = np.array([letter != " " for letter in reading.text], bool)
        text, quads = reading.text.replace(" ", ""), quads_of(self._boxes[cell[kept]])
        sure = reading.confidence[kept]
        return replace(reading, text=text, confidence=sure, quads=quads, quarters=self._quarters)
