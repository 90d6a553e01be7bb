"""The label files of the ICDAR competitions."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from scenetext_torch.data.truth import BACKGROUND, IGNORED, TEXT, TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.images import read_image
from scenetext_torch.ops.geometry import clockwise, quads_of

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]\d\d?)?"
_SEPARATOR = r"(?:\s*,\s*|\s+)"
_IGNORE = "###"


def parse_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not well-formed XML: {error}") from error


def read_xml(path: Path, root: ElementTree.Element) -> dict[str, tuple[TrueWord, ...]]:
    """ICDAR 2003's `words.xml` or `segmentation.xml`: the words of each image that it names."""
    images: dict[str, tuple[TrueWord, ...]] = {}
    for number, image in enumerate(root.iter("image"), 1):
        name = image.findtext("imageName", "").strip().replace("\\", "/")
        if not name or name in images:
            raise InputError(f"{path}: image {number} has no imageName of its own")
        try:
            images[name] = tuple(map(_rectangle, image.iter("taggedRectangle")))
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{path}: a rectangle of {name} lacks a number for x, y, width, height or xOff "
                f"({error})"
            ) from error
    return images


def read_boxes(path: Path) -> tuple[TrueWord, ...]:
    """ICDAR 2013's `left top right bottom "word"` lines, whose boxes are inclusive."""
    return tuple(
        labelled_word(quads_of(_exclusive(numbers, where)), text)
        for where, _, numbers, text in _records(path, 4, 'left top right bottom "word"')
    )


def read_quads(path: Path) -> tuple[TrueWord, ...]:
    """ICDAR 2015's `x1,y1,…,x4,y4,word` lines. The word is optional."""
    return tuple(
        labelled_word(clockwise(numbers.reshape(4, 2)), text)
        for _, _, numbers, text in _records(path, 8, "x1,y1,x2,y2,x3,y3,x4,y4,word")
    )


def read_boxes_or_quads(path: Path) -> tuple[TrueWord, ...]:
    """Quadrilaterals if any line starts with eight numbers, and otherwise boxes."""
    # One kind of separator: `10,10,200,50,01 23 45 67` is a box around a phone number.
    eight = re.compile("|".join(gap.join([_NUMBER] * 8) for gap in (r"\s*,\s*", r"\s+")))
    return (
        read_quads if any(eight.match(line) for _, line in numbered_lines(path)) else read_boxes
    )(path)


def read_word_crops(path: Path) -> dict[str, TrueWord]:
    """Lines of JSON with a crop's `image`, its `text`, and `boxes` for its characters."""
    words = {}
    for where, line in numbered_lines(path):
        try:
            record = json.loads(line)
            boxes = np.array(record["boxes"], float).reshape(-1, 4)
            quad = quads_of([*boxes[:, :2].min(0), *boxes[:, 2:].max(0)])
            word = TrueWord(quad, str(record["text"]), False, quads_of(boxes), punctuated=False)
            words[record["image"]] = word
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{where}: expected `image`, `text` and `boxes` ({error})") from error
    return words


def read_strokes(picture: Path, table: Path) -> tuple[np.ndarray, np.ndarray]:
    """ICDAR 2013's coloured mask and its table, as a true mask and C×4 character boxes."""
    colours = read_image(picture, upright=False).permute(1, 2, 0).numpy()
    darkest = np.minimum(np.minimum(colours[..., 0], colours[..., 1]), colours[..., 2])
    mask = np.where(darkest < 255, np.uint8(TEXT), np.uint8(BACKGROUND))
    characters = []
    form = 'R G B x y left top right bottom "c"'
    for where, ignored, numbers, _ in _records(table, 9, form, marks="#?"):
        box = _exclusive(numbers[5:], where)
        if ignored:
            left, top, right, bottom = box.clip(0).astype(int)
            mask[top:bottom, left:right] = IGNORED
        else:
            characters.append(box)
    return mask, np.reshape(characters, (-1, 4))


class _Record(NamedTuple):
    where: str
    marked: bool
    numbers: np.ndarray
    text: str | None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def numbered_lines(path: Path) -> list[tuple[str, str]]:
    """The place and the text of each line that is not blank."""
    lines = map(str.strip, read_text(path).split("\n"))
    return [(f"{path}, line {number}", line) for number, line in enumerate(lines, 1) if line]


def _records(path: Path, count: int, form: str, marks: str = "") -> Iterator[_Record]:
    """Each line's place, whether a mark starts it, its `count` numbers and the text after them."""
    numbers = _SEPARATOR.join([f"({_NUMBER})"] * count)
    pattern = re.compile(rf"({marks})\s*{numbers}(?:{_SEPARATOR}(.*))?")
    for where, line in numbered_lines(path):
        match = pattern.fullmatch(line)
        if match is None:
            raise InputError(f"{where}: expected `{form}`, found {line[:80]!r}")
        mark, *values, text = match.groups()
        yield _Record(where, bool(mark), np.array(values, dtype=float), _unquote(text))


def _exclusive(box: np.ndarray, where: str) -> np.ndarray:
    if (box[2:] < box[:2]).any():
        raise InputError(f"{where}: right or bottom is less than left or top")
    return box + np.array([0, 0, 1, 1])


def _unquote(text: str | None) -> str | None:
    if quoted := re.fullmatch(r'"(.*)"[\s,]*', text or ""):
        return re.sub(r'\\(["\\])', r"\1", quoted[1])
    return text or None


def labelled_word(quad: np.ndarray, text: str | None, ignored: bool = False) -> TrueWord:
    text = " ".join(unicodedata.normalize("NFC", text or "").split())
    ignored = ignored or text == _IGNORE
    return TrueWord(quad, None if ignored else text or None, ignored)


def _rectangle(element: ElementTree.Element) -> TrueWord:
    left, top, width, height = (float(element.attrib[k]) for k in ("x", "y", "width", "height"))
    cells = None
    if element.find("segmentation") is not None:
        cuts = [0, *sorted(float(cut.text or "") for cut in element.iter("xOff")), width]
        cells = quads_of([[left + a, top, left + b, top + height] for a, b in pairwise(cuts)])
    text = element.findtext("tag", "").strip() or None
    quad = quads_of([left, top, left + width, top + height])
    return TrueWord(quad, text, characters=cells, tight=False)
