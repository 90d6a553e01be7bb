"""Reads detected words, which may turn or split them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from scenetext_torch.detection.assembly import BoxMargin, enclose
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.ops.geometry import boxes_of, quads_of
from scenetext_torch.reader.crops import RectifiedCrop, inner_quad
from scenetext_torch.reader.reading import Reading, ReadLines, TextRegion

_MARGIN = BoxMargin(share=0.03)
"""The reader learned on boxes that are about this share of their height outside the strokes."""


def read_hypotheses(
    hypotheses: Sequence[WordHypothesis],
    images: Sequence[np.ndarray],
    read: ReadLines,
    legible: float,
) -> list[WordHypothesis]:
    """Hypotheses come line by line, and images are H×W×3 bytes."""
    places = [
        [
            TextRegion(images[d.image], enclose(d.character_quads, d.direction, _MARGIN)[1])
            for d in line
        ]
        for _, line in groupby(hypotheses, lambda hypothesis: hypothesis.line)
    ]
    readings = list(chain(*read(places)))
    columns = [
        index
        for index, (hypothesis, reading) in enumerate(zip(hypotheses, readings, strict=True))
        if len(hypothesis.character_quads) > 1
        and abs(hypothesis.direction[1]) > 3 * abs(hypothesis.direction[0])
        if reading.legibility < legible
    ]
    rows = [_Unstacked(hypotheses[index], images[hypotheses[index].image]) for index in columns]
    for index, row, (reading,) in zip(columns, rows, read([[r.place] for r in rows]), strict=True):
        if not reading.quarters and reading.legibility > readings[index].legibility:
            readings[index] = row.in_image(reading)
    return [
        part
        for pair in zip(hypotheses, readings, strict=True)
        for part in WordHypothesis.read_as(*pair)
    ]


class _Unstacked:
    """A column's characters side by side, in case they stand upright as on a hotel's sign."""

    def __init__(self, hypothesis: WordHypothesis, image: np.ndarray) -> None:
        boxes = boxes_of(hypothesis.character_quads)
        self._boxes = boxes = boxes[boxes[:, 1].argsort()]
        self._quarters = 0 if hypothesis.direction[1] > 0 else 2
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
