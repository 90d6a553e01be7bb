"""What all label readers share, and the readers of ICDAR 2003's XML and of word crops."""

import json
import unicodedata
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from scenetext_torch.data.truth import TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.ops.geometry import quads_of

_IGNORE = "###"


@dataclass(frozen=True)
class Labelled:
    """The words of one image."""

    name: str
    """As the labels give it. It may lack folders and a suffix, or have other folders."""
    file: Path
    words: tuple[TrueWord, ...]
    size: tuple[float, float] | None = None
    """The width and height of the image that was labelled, if the labels say."""

    def fitted(self, size: tuple[float, float] | None) -> "Labelled":
        """For an image of this width and height, which may have been resized since."""
        if not (size and self.size and all((*size, *self.size))) or tuple(size) == tuple(self.size):
            return self
        scale = np.divide(size, self.size)
        # Each side of the smaller image may have been rounded by a pixel.
        if abs(scale[0] / scale[1] - 1) > 0.005 + 1.5 / min(*size, *self.size):
            was, now = ("{:g}×{:g}".format(*own) for own in (self.size, size))
            raise InputError(
                f"{self} labels an image of {was} pixels, but this one has {now}, which is "
                "another shape; was it cropped or turned?"
            )
        words = tuple(word.warped(np.diag([*scale, 1])) for word in self.words)
        return replace(self, words=words, size=size)

    def __str__(self) -> str:
        return f"{self.name} in {self.file}"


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


def read_word_crops(path: Path) -> dict[str, TrueWord]:
    """Lines of JSON with a crop's `image`, `text`, and `quad` or its characters' `boxes`."""
    words = {}
    for where, line in numbered_lines(path):
        try:
            record = json.loads(line)
            if "quad" in record:
                word = labelled_word(np.array(record["quad"], float).reshape(4, 2), record["text"])
            else:
                boxes = np.array(record["boxes"], float).reshape(-1, 4)
                quad = quads_of([*boxes[:, :2].min(0), *boxes[:, 2:].max(0)])
                word = TrueWord(quad, str(record["text"]), False, quads_of(boxes), punctuated=False)
            words[record["image"]] = word
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(
                f"{where}: expected `image`, `text`, and `quad` or `boxes` ({error})"
            ) from error
    return words


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def numbered_lines(path: Path) -> list[tuple[str, str]]:
    """The place and the text of each line that is not blank."""
    lines = map(str.strip, read_text(path).split("\n"))
    return [(f"{path}, line {number}", line) for number, line in enumerate(lines, 1) if line]


def labelled_word(quad: np.ndarray, text: str | None, ignored: bool = False) -> TrueWord:
    text = " ".join(unicodedata.normalize("NFC", text or "").split())
    ignored = ignored or text == _IGNORE
    return TrueWord(quad, None if ignored else text or None, ignored)


def _rectangle(element: ElementTree.Element) -> TrueWord:
    left, top, width, height = (float(element.attrib[k]) for k in ("x", "y", "width", "height"))
    text, cells = element.findtext("tag", "").strip() or None, None
    cuts = [0, *sorted(float(cut.text or "") for cut in element.iter("xOff")), width]
    if len(cuts) > 2 or (element.find("segmentation") is not None and len(text or "") == 1):
        cells = quads_of([[left + a, top, left + b, top + height] for a, b in pairwise(cuts)])
    quad = quads_of([left, top, left + width, top + height])
    return TrueWord(quad, text, characters=cells, tight=False)
