"""Label files with a row of numbers and a text for each word, as the ICDAR competitions have."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import shapely

from scenetext_torch.data.labels import labelled_word, numbered_lines
from scenetext_torch.data.truth import BACKGROUND, IGNORED, TEXT, TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.images import read_image
from scenetext_torch.ops.geometry import clockwise, quads_of, rectangle_around

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]\d\d?)?"
_FIELD = re.compile(rf'("?)({_NUMBER})\1(\s*[,;]\s*|\s+|$)')
_SEMICOLON_FIELD = re.compile(r'("?)([-+]?\d+(?:[.,]\d+)?)\1(\s*;\s*|$)')
"""Where a spreadsheet parts its cells with semicolons, its numbers have decimal commas."""
_SCRIPT = re.compile(
    r"(?:Arabic|Bangla|Chinese|Hindi|Japanese|Korean|Latin|Mixed|None|Symbols|null)\s*[,;]\s*"
)
"""ICDAR MLT's column before the text."""
_AMOUNT = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?\D*|\d+,\d\d?[^\d,]*")
_BOX, _QUAD = 'left top right bottom "word"', "x1,y1,x2,y2,x3,y3,x4,y4,word"


@dataclass(frozen=True)
class _Row:
    where: str
    line: str
    numbers: tuple[float, ...]
    """All that lead the line. The last few may be the start of its text."""
    ends: tuple[int, ...]
    """Where what follows each of them starts."""
    alike: int
    """How many of them have one kind of separator."""

    @classmethod
    def of(cls, where: str, line: str) -> Self:
        pattern = _SEMICOLON_FIELD if re.match(r'"?[-+\d.,]+"?\s*;', line) else _FIELD
        fields: list[re.Match[str]] = []
        while match := pattern.match(line, fields[-1].end() if fields else 0):
            fields.append(match)
        gaps = [field[3].strip() or " " for field in fields[:-1]]
        alike = next((k + 1 for k, gap in enumerate(gaps) if gap != gaps[0]), len(fields))
        numbers = tuple(float(field[2].replace(",", ".")) for field in fields)
        return cls(where, line, numbers, tuple(field.end() for field in fields), alike)

    def split(self, count: int, form: str) -> tuple[np.ndarray, str]:
        """Its first numbers, and what follows them."""
        if len(self.numbers) < count:
            raise InputError(f"{self.where}: expected `{form}`, found {self.line[:80]!r}")
        return np.array(self.numbers[:count]), self.line[self.ends[count - 1] :]


def read_boxes(path: Path) -> tuple[TrueWord, ...]:
    """ICDAR 2013's `left top right bottom "word"` lines, whose boxes are inclusive."""
    return tuple(map(_box, _rows(path, numbered_lines(path))))


def read_quads(path: Path) -> tuple[TrueWord, ...]:
    """ICDAR 2015's `x1,y1,…,x4,y4,word` lines. The word is optional."""
    parts = (row.split(8, _QUAD) for row in _rows(path, numbered_lines(path)))
    return tuple(labelled_word(clockwise(own.reshape(4, 2)), _unquote(text)) for own, text in parts)


def read_boxes_or_quads(path: Path) -> tuple[TrueWord, ...]:
    """Polygons if any line starts with eight numbers, and otherwise boxes."""
    rows = _rows(path, _without_empty_cells(numbered_lines(path)))
    # One kind of separator: `10,10,200,50,01 23 45 67` is a box around a phone number.
    if not any(row.alike >= 8 for row in rows):
        return tuple(map(_box, rows))
    quads, texts = zip(*map(_polygon, rows), strict=True)
    if all(map(_SCRIPT.match, texts)):
        texts = tuple(_SCRIPT.sub("", text, 1) for text in texts)
    return tuple(labelled_word(q, _unquote(text)) for q, text in zip(quads, texts, strict=True))


def read_strokes(picture: Path, table: Path) -> tuple[np.ndarray, np.ndarray]:
    """ICDAR 2013's coloured mask and its table, as a true mask and C×4 character boxes."""
    colours = read_image(picture, upright=False).permute(1, 2, 0).numpy()
    darkest = np.minimum(np.minimum(colours[..., 0], colours[..., 1]), colours[..., 2])
    mask = np.where(darkest < 255, np.uint8(TEXT), np.uint8(BACKGROUND))
    characters = []
    form = 'R G B x y left top right bottom "c"'
    for where, line in numbered_lines(table):
        box = _exclusive(_Row.of(where, line.lstrip("# ")).split(9, form)[0][5:], where)
        if line.startswith("#"):
            left, top, right, bottom = box.clip(0).astype(int)
            mask[top:bottom, left:right] = IGNORED
        else:
            characters.append(box)
    return mask, np.reshape(characters, (-1, 4))


def _rows(path: Path, lines: Iterable[tuple[str, str]]) -> list[_Row]:
    rows = [_Row.of(*line) for line in lines]
    # The first number is left out, for YOLO's is a class.
    values = np.array([v for row in rows for v in row.numbers[1 : 8 if row.alike >= 8 else 4]])
    if (values % 1).any() and np.abs(values).max() <= 1.5:
        raise InputError(f"{path}: the coordinates run from 0 to 1, but must be in pixels")
    return rows


def _without_empty_cells(lines: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """A spreadsheet's empty rows, and the empty columns that end all of its rows."""
    lines = [(where, line) for where, line in lines if line.strip(',;" \t')]
    while lines and any(all(line.endswith(mark) for _, line in lines) for mark in ",;"):
        lines = [(where, line[:-1].rstrip()) for where, line in lines]
    return lines


def _box(row: _Row) -> TrueWord:
    numbers, text = row.split(4, _BOX)
    return labelled_word(quads_of(_exclusive(numbers, row.where)), _unquote(text))


def _polygon(row: _Row) -> tuple[np.ndarray, str]:
    """Its quadrilateral and its text. Numbers after the eighth may be an amount, or more points."""
    numbers, text = row.split(8, _QUAD)
    count = row.alike // 2 * 2
    if count > 8 and not (_AMOUNT.fullmatch(text) or re.match(r"0\d", text)):
        more, rest = row.split(count, _QUAD)
        points = more.reshape(-1, 2)
        if count == 32 and (points[2:] <= points[1] - points[0] + 1).all():
            points = points[0] + points[2:]  # CTW1500's first release: a box, then offsets.
        outline = shapely.Polygon(points)
        if outline.is_valid or count > 12:
            return rectangle_around(points), rest.removeprefix("####")
    return clockwise(numbers.reshape(4, 2)), text


def _exclusive(box: np.ndarray, where: str) -> np.ndarray:
    if (box[2:] < box[:2]).any():
        raise InputError(f"{where}: right or bottom is less than left or top")
    return box + np.array([0, 0, 1, 1])


def _unquote(text: str) -> str:
    """Inside quotes, ours escape a quote with a backslash, and a spreadsheet's by doubling it."""
    if quoted := re.fullmatch(r'"(.*)"[\s,;]*', text):
        return re.sub(r'\\(["\\])|"(")', r"\1\2", quoted[1])
    return text
