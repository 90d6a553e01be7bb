"""Labels as labelling tools export them, and as `scenetext detect` writes them.

All are in the frame that a viewer shows. Each reader gives the words of the images that it names.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from scenetext_torch.data.labels import Labelled, labelled_word, numbered_lines, read_text
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.ops.geometry import (
    clockwise,
    quads_of,
    rectangle_around,
    shift,
    sides,
    turn,
    warp,
)

_CVAT_TEXT = "text", "transcription", "word"
_PADDLE_PLACEHOLDERS = "TEMPORARY", "待识别"
"""PPOCRLabel's text for a box that nobody has transcribed."""


def read_jsonl(path: Path) -> Iterator[Labelled]:
    """Our own results. An image that could not be read has no labels."""
    for where, line in numbered_lines(path):
        with _naming(where, "`image`, and `lines` of `words` with a `quad` or a `box`"):
            yield from _own(path, json.loads(line))


def read_json(path: Path) -> Iterator[Labelled]:
    """One of our own results, LabelMe's file or Label Studio's export. Other JSON gives nothing."""
    with _naming(str(path), "one of our own results, or the JSON of LabelMe or Label Studio"):
        contents = json.loads(read_text(path))
        if isinstance(contents, dict) and "lines" in contents:
            yield from _own(path, contents)
        elif isinstance(contents, dict) and {"shapes", "imagePath"} <= contents.keys():
            size = _size(contents.get("imageWidth"), contents.get("imageHeight"))
            yield Labelled(
                contents["imagePath"], path, tuple(map(_labelme_word, contents["shapes"])), size
            )
    for number, task in enumerate(contents if isinstance(contents, list) else (), 1):
        with _naming(f"{path}, task {number}", "Label Studio's JSON export"):
            if isinstance(task, dict):
                yield from (_label_studio if "annotations" in task else _label_studio_min)(
                    path, task
                )


def is_paddle_list(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb"\s*[^\t\n]+\t\[\s*[{\]]", file.read(4096)))


def read_paddle(path: Path) -> Iterator[Labelled]:
    """PPOCRLabel's `Label.txt`, or a list of PaddleOCR's."""
    for where, line in numbered_lines(path):
        with _naming(where, "an image's name, a tab, and a JSON list of `points`"):
            name, regions = line.split("\t", 1)
            yield Labelled(name, path, tuple(map(_paddle_word, json.loads(regions))))


def read_paddle_states(path: Path) -> Iterator[Labelled]:
    """PPOCRLabel's `fileState.txt`: the images that were checked, each as if it had no text."""
    rows = (line.rpartition("\t") for _, line in numbered_lines(path))
    return (Labelled(name, path, ()) for name, _, state in rows if state == "1")


def read_cvat(path: Path, root: Element) -> Iterator[Labelled]:
    """CVAT's XML for images. If some labels have an attribute for text, the others are no words."""
    declared = {
        label.findtext("name"): [
            own.findtext("name", "")
            for own in label.iter("attribute")
            if own.findtext("input_type") == "text"
        ]
        for label in root.iterfind("meta//label")
    }
    others = {label for label, names in declared.items() if not names and any(declared.values())}
    for number, image in enumerate(root.iter("image"), 1):
        with _naming(f"{path}, image {number}", "a name, and boxes or polygons"):
            shapes = (s for s in image if s.tag != "tag" and s.get("label") not in others)
            words = tuple(
                _cvat_word(shape, declared.get(shape.get("label"), [])) for shape in shapes
            )
            size = _size(image.get("width"), image.get("height"))
            yield Labelled(image.attrib["name"], path, words, size)


@contextmanager
def _naming(where: str, form: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{where}: the JSON is nested too deeply") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{where}: expected {form} ({type(error).__name__}: {error})") from error


def _size(width: Any, height: Any) -> tuple[float, float]:
    """0 where a side is not given."""
    size = float(width or 0), float(height or 0)
    if not all(0 <= side < math.inf for side in size):
        raise InputError(f"an image cannot be {width}×{height} pixels")
    return size


def _own(path: Path, record: dict[str, Any]) -> Iterator[Labelled]:
    if "error" not in record:
        found = (word for line in record["lines"] for word in line.get("words") or [line])
        words = (
            labelled_word(_quad(w.get("quad") or quads_of(w["box"])), w.get("text")) for w in found
        )
        size = _size(record.get("width"), record.get("height"))
        yield Labelled(str(record["image"]), path, tuple(words), size)


def _paddle_word(region: dict[str, Any]) -> TrueWord:
    text = region.get("transcription")
    text = None if text in _PADDLE_PLACEHOLDERS else text
    return labelled_word(
        _drawn(region["points"], text), text, bool(region.get("difficult")) or text == "*"
    )


def _labelme_word(shape: dict[str, Any]) -> TrueWord:
    """Its label is its text, unless that only says "text"."""
    kind, text = shape.get("shape_type") or "polygon", shape.get("label")
    if kind not in ("rectangle", "polygon", "rotation", "oriented_rectangle"):
        raise InputError(f"a {kind} cannot be read; draw rectangles or polygons")
    if text == "text":
        text = shape.get("description")
    points = np.array(shape["points"], float)
    quad = quads_of([*points.min(0), *points.max(0)]) if kind == "rectangle" else points
    return labelled_word(_drawn(quad, text), text, bool(shape.get("difficult")))


def _label_studio(path: Path, task: dict[str, Any]) -> Iterator[Labelled]:
    """A region's shape and its text are two results with one id. The last annotation counts."""
    done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    if not done:
        return
    regions, texts = {}, {}
    for result in done[-1]["result"]:
        value = result.get("value", {})
        if value.keys() & {"points", "x", "rle"}:
            regions[result["id"]] = result | value
        if "text" in value:
            texts[result["id"]] = value["text"]
    yield _studio_image(
        path, task["data"], list(regions.values()), [texts.get(key) for key in regions]
    )


def _label_studio_min(path: Path, task: dict[str, Any]) -> Iterator[Labelled]:
    """JSON-MIN lists each region under its shape and under its label, and the texts apart."""
    lists = [
        own
        for own in task.values()
        if isinstance(own, list)
        and own
        and all(isinstance(r, dict) and "original_width" in r for r in own)
    ]
    if not lists and "annotation_id" not in task:
        return
    every = (region for own in sorted(lists, key=len, reverse=True) for region in own)
    regions = list(
        {
            str([r.get(k) for k in ("x", "y", "width", "height", "points")]): r for r in every
        }.values()
    )
    texts = task.get("transcription", task.get("text", [None] * len(regions)))
    texts = texts if isinstance(texts, list) else [texts]
    if len(texts) != len(regions) or (
        len(regions) > max(map(len, lists), default=0) and any(texts)
    ):
        raise InputError("JSON-MIN does not say which region has which text; export the full JSON")
    yield _studio_image(path, task, regions, texts)


def _studio_image(
    path: Path, data: dict[str, Any], regions: list[Any], texts: list[Any]
) -> Labelled:
    address = data.get("image") or data.get("ocr") or next(iter(data.values()))
    name = unquote(address.partition("?d=")[2] or address.partition("?")[0])
    words, size = [], (0.0, 0.0)
    for region, parts in zip(regions, texts, strict=True):
        text = " ".join(parts) if isinstance(parts, list) else parts
        size = _size(region["original_width"], region["original_height"])
        percent = np.array(size) / 100
        if "rle" in region:
            raise InputError("brush regions cannot be read; draw rectangles or polygons")
        if "points" in region:
            quad = _drawn(np.array(region["points"]) * percent, text)
        else:  # A rectangle that was dragged upwards has a negative height.
            corner, extent = (
                np.array([[region["x"], region["y"]], [region["width"], region["height"]]])
                * percent
            )
            box = np.sort([corner, corner + extent], 0).ravel()
            quad = _turned(box, corner, region.get("rotation", 0))
        words.append(labelled_word(quad, text))
    return Labelled(name, path, tuple(words), size)


def _cvat_word(shape: Element, text_attributes: Sequence[str]) -> TrueWord:
    values = {own.get("name", ""): own.text for own in shape.iter("attribute")}
    names = [name for name in values if name.lower() in _CVAT_TEXT] or text_attributes
    if len(names) > 1 and names is text_attributes:
        raise InputError(f"the text could be {names[0]} or {names[1]}; name its attribute `text`")
    text = values.get(names[0]) if names else None
    if shape.tag == "box":
        box = np.array([float(shape.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")])
        quad = _turned(box, (box[:2] + box[2:]) / 2, float(shape.get("rotation", 0)))
    elif shape.tag == "polygon":
        quad = _drawn([point.split(",") for point in shape.attrib["points"].split(";")], text)
    else:
        raise InputError(f"a {shape.tag} cannot be read; draw boxes or polygons")
    return labelled_word(quad, text)


def _drawn(points: Any, text: str | None) -> np.ndarray:
    """A person starts a polygon at any corner, so its shape must tell which way the text runs."""
    quad = _quad(points)
    level = max((np.roll(quad, -k, 0) for k in range(4)), key=_rightwards)
    length, height = sides(level)
    if length > 0.7 * height or len(text or "...") < 3:
        return level
    if sides(quad)[0] > sides(quad)[1]:
        return quad
    return np.roll(level, -1, 0) if text else level


def _rightwards(quad: np.ndarray) -> float:
    x, y = quad[1] - quad[0] + quad[2] - quad[3]
    return float(x / max(math.hypot(x, y), 1e-6))


def _turned(box: Iterable[float], pivot: np.ndarray, degrees: float) -> np.ndarray:
    matrix = shift(*pivot) @ turn(np.radians(degrees)) @ shift(*-pivot)
    return _quad(warp(quads_of(list(box)), matrix))


def _quad(points: Any) -> np.ndarray:
    """A polygon of other than four corners becomes the rectangle around it."""
    corners = np.array(points, float)
    if corners.shape[1:] != (2,) or len(corners) < 3 or not np.isfinite(corners).all():
        raise ValueError("a region needs three or more points of two numbers")
    return clockwise(corners) if len(corners) == 4 else rectangle_around(corners)
