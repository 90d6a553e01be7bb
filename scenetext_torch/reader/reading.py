"""Reads quadrilaterals of images, each the way round that reads best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import cv2
import numpy as np
import torch

from scenetext_torch.ops.geometry import quads_of, sides, warp
from scenetext_torch.ops.threads import in_parts
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.reader.alphabet import BLANK, FOREIGN
from scenetext_torch.reader.crops import COLUMN, HEIGHT, CropBatch, RectifiedCrop, crop_width
from scenetext_torch.reader.decoding import Spelling, frame_middles
from scenetext_torch.reader.network import BOX_UNIT, CLUTTER, FRAME, TURNED, UPRIGHT, Reader

_STRIP_COLUMNS = {"cpu": 1000}
"""Of one pass: about what stays in a processor's cache. Other devices take more."""
_LEAST_COLUMNS = 200
"""For each lane. A shorter strip is no slower on all threads."""
_SURE_TEXT = 0.8


@dataclass(frozen=True)
class Framing:
    """One way to cut a word out."""

    widening: float = 1.0
    """A stretch parts narrow letters, and a squeeze suits wide ones."""
    padding: float = 0.0
    """The share of the word's height that is added above and below it."""

    def cut(self, image: np.ndarray, quad: np.ndarray, stretch: float) -> RectifiedCrop:
        return RectifiedCrop.cut(image, self._padded(quad), stretch * self.widening)

    def columns(self, quad: np.ndarray, stretch: float) -> int:
        """Of the crop that `cut` would give."""
        return crop_width(self._padded(quad), stretch * self.widening) // COLUMN

    def _padded(self, quad: np.ndarray) -> np.ndarray:
        return quad + self.padding * (quad - quad[::-1])


@dataclass(frozen=True)
class Rereading:
    """How a word is read, and when it is read again."""

    first: Framing = field(default_factory=Framing)
    legible: float = 0.9
    framings: tuple[Framing, ...] = ()
    """A less legible word, or one whose text is in doubt, is read again in each of these."""
    turn_doubt: float = -3.0
    """Other ways round are tried where the log-odds of being turned, for each word, pass this."""
    level_prior: float = 1.5
    """The log-odds that text reads from left to right rather than upwards or downwards."""


Spell = Callable[[np.ndarray, np.ndarray], Spelling]
"""`Vocabulary.spell`, with its prior bound."""


class TextRegion(NamedTuple):
    """Where to read."""

    image: np.ndarray
    """H×W×3 bytes."""
    quad: np.ndarray

    def turned(self, quarters: int) -> np.ndarray:
        """The quadrilateral, starting this many corners on."""
        return self.quad.take(range(quarters, quarters + 4), 0, mode="wrap")


class _Attempt(NamedTuple):
    line: Sequence[TextRegion]
    framing: Framing
    quarters: int = 0


class _Cut(NamedTuple):
    """One crop of an attempt, before it is cut."""

    image: np.ndarray
    quad: np.ndarray
    framing: Framing
    quarters: int


@dataclass(frozen=True)
class Reading:
    """K characters, spaces among them."""

    text: str
    confidence: np.ndarray
    posterior: np.ndarray
    """As in `Spelling`."""
    quads: np.ndarray
    """K×4×2, in the image."""
    quarters: int
    """The text's top left is this many corners on from the first of the place's."""
    kinds: np.ndarray
    """The log-probabilities of `UPRIGHT`, `TURNED` and `CLUTTER`."""
    legibility: float
    """How sure the reader is of its frames. It may be sure that a character is foreign."""

    @property
    def text_chance(self) -> float:
        """Under the language model. NaN where that did not decide all of the text."""
        # The characters of one word share their posterior.
        return float(np.unique(self.posterior).prod()) if self.text else 0.0

    @property
    def turned_odds(self) -> float:
        return float(self.kinds[TURNED] - self.kinds[UPRIGHT])

    @property
    def text_odds(self) -> float:
        return float(np.logaddexp(*self.kinds[[UPRIGHT, TURNED]]) - self.kinds[CLUTTER])


ReadLines = Callable[[Sequence[Sequence[TextRegion]], Rereading], list[list[Reading]]]
"""`read_lines`, with its reader and decoder bound."""


@torch.no_grad()
def read_lines(
    reader: Reader,
    lines: Sequence[Sequence[TextRegion]],
    spell: Spell,
    settings: Rereading,
) -> list[list[Reading]]:
    """A reading for each word of each line. The words of a line all turn together."""
    best = _read(reader, [_Attempt(line, settings.first) for line in lines], spell)
    unsure = [
        (index, word)
        for index, readings in enumerate(best)
        for word, reading in enumerate(readings)
        if settings.framings and _is_unsure(reading, settings.legible)
    ]
    turned = [
        (index, quarters)
        for index, (line, readings) in enumerate(zip(lines, best, strict=True))
        for quarters in _other_ways(line, readings, settings.turn_doubt)
    ]
    attempts = [
        _Attempt([lines[index][word]], framing)
        for index, word in unsure
        for framing in settings.framings
    ]
    attempts += [_Attempt(lines[index], settings.first, quarters) for index, quarters in turned]
    again = iter(_read(reader, attempts, spell))
    for index, word in unsure:
        others = chain(*islice(again, len(settings.framings)))
        best[index][word] = _surest([best[index][word], *others])
    for (index, _), readings in zip(turned, again, strict=True):
        best[index] = max(
            best[index], readings, key=partial(_merit, lines[index], settings.level_prior)
        )
    return best


def _is_unsure(reading: Reading, legible: float) -> bool:
    return reading.legibility < legible or reading.text_chance < _SURE_TEXT


def _surest(readings: Sequence[Reading]) -> Reading:
    """By the language model, if it has judged them all."""
    chances = [reading.text_chance for reading in readings]
    if np.isnan(chances).any():
        chances = [reading.legibility for reading in readings]
    return readings[int(np.argmax(chances))]


def _other_ways(
    line: Sequence[TextRegion], readings: Sequence[Reading], doubt: float
) -> tuple[int, ...]:
    length, height = sides(line[0].quad)
    sideways = len(line) == 1 and length < 2 * height
    turned = np.mean([reading.turned_odds for reading in readings])
    if turned < doubt and _levelness(line[0].quad) > 0.5 and length > height / 2:
        return ()
    return (1, 2, 3) if sideways else (2,)


def _levelness(quad: np.ndarray) -> float:
    """1 for text that runs to the right, and −1 for text that is upside down."""
    along = quad[1] - quad[0]
    return float(along[0] / max(np.hypot(*along), 1e-6))


def _merit(line: Sequence[TextRegion], level_prior: float, readings: Sequence[Reading]) -> float:
    level = _levelness(line[0].turned(readings[0].quarters))
    each = (3 * np.log(reading.legibility + 0.01) - reading.turned_odds for reading in readings)
    return level_prior * level + sum(each)


def _read(reader: Reader, jobs: Sequence[_Attempt], spell: Spell) -> list[list[Reading]]:
    device, stretch = reader.letters.weight.device, reader.settings.stretch
    cuts = [
        _Cut(place.image, place.turned(quarters), framing, quarters)
        for line, framing, quarters in jobs
        for place in line
    ]

    def columns(cut: _Cut) -> int:
        return cut.framing.columns(cut.quad, stretch)

    read, limit = partial(_readings, reader, spell), _STRIP_COLUMNS.get(device.type, 30_000)
    remaining = chain(*in_parts(read, cuts, columns, _LEAST_COLUMNS, limit, device))
    return [[next(remaining) for _ in line] for line, *_ in jobs]


def _readings(reader: Reader, spell: Spell, cuts: Sequence[_Cut]) -> list[Reading]:
    crops = [cut.framing.cut(cut.image, cut.quad, reader.settings.stretch) for cut in cuts]
    found = reader.read_strip(CropBatch.of(crops))
    frames = torch.cat([found.boxes * BOX_UNIT, found.letters.softmax(1)], 1)
    table, kinds = (part.numpy() for part in to_device((frames, found.kinds.log_softmax(1)), HOST))
    widths = [crop.pixels.shape[1] for crop in crops]
    parts = np.split(table, np.cumsum(widths[:-1], dtype=int) // FRAME)
    middles = frame_middles(max(widths) // FRAME)
    readings = []
    for crop, width, part, kind, cut in zip(crops, widths, parts, kinds, cuts, strict=True):
        boxes = (part[:, :4] + middles[: len(part)]).clip(0, (width, HEIGHT) * 2)
        chances, written = part[:, 4:], 1 - part[:, 4 + BLANK]
        spelling = spell(chances, boxes)
        quads = warp(quads_of(spelling.boxes), cv2.invert(crop.matrix)[1])
        sure = np.where(chances[:, FOREIGN] > 0.2, written, chances[:, BLANK + 1 :].max(1))
        legibility = float(sure @ written / (0.1 + written.sum()))
        text = spelling.text, spelling.confidence, spelling.posterior
        readings.append(Reading(*text, quads, cut.quarters, kind, legibility))
    return readings
