"""Labels as labelling tools export them, and as `scenetext detect` writes them.

All are in the frame that a viewer shows. Each reader gives the words of the images that it names.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from scenetext_torch.data.labels import labelled_word, numbered_lines, read_text
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.ops.geometry import clockwise, quads_of, rectangle_around, shift, turn, warp

Labels = Iterator[tuple[str, tuple[TrueWord, ...]]]
_CVAT_TEXT = ("text", "transcription", "word")


def read_jsonl(path: Path) -> Labels:
    """Our own results. An image that could not be read has no labels."""
    for where, line in numbered_lines(path):
        with _naming(where, "`image`, and `lines` of `words` with a `quad` or a `box`"):
            yield from _own(json.loads(line))


def read_json(path: Path) -> Labels:
    """One of our own results, or Label Studio's export. Other JSON holds no labels."""
    with _naming(str(path), "one of our own results, or Label Studio's JSON export"):
        contents = json.loads(read_text(path))
        if isinstance(contents, dict) and "lines" in contents:
            yield from _own(contents)
    for number, task in enumerate(contents if isinstance(contents, list) else (), 1):
        if isinstance(task, dict) and "annotations" in task:
            with _naming(f"{path}, task {number}", "Label Studio's JSON export"):
                yield from _label_studio(task)


def read_ppocr(path: Path) -> Labels:
    """PPOCRLabel's `Label.txt`."""
    for where, line in numbered_lines(path):
        with _naming(where, "an image's name, a tab, and a JSON list of `points`"):
            name, regions = line.split("\t", 1)
            yield (
                name,
                tuple(
                    labelled_word(
                        _quad(r["points"]), r.get("transcription"), bool(r.get("difficult"))
                    )
                    for r in json.loads(regions)
                ),
            )


def read_cvat(path: Path, root: Element) -> Labels:
    """CVAT's XML for images. A word's text is its attribute `text`, `transcription` or `word`."""
    for number, image in enumerate(root.iter("image"), 1):
        with _naming(f"{path}, image {number}", "a name, and boxes or polygons"):
            yield image.attrib["name"], tuple(_cvat_word(s) for s in image if s.tag != "tag")


@contextmanager
def _naming(where: str, form: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{where}: expected {form} ({type(error).__name__}: {error})") from error


def _own(record: dict[str, Any]) -> Labels:
    if "error" not in record:
        words = (word for line in record["lines"] for word in line.get("words") or [line])
        yield (
            str(record["image"]),
            tuple(
                labelled_word(_quad(w.get("quad") or quads_of(w["box"])), w.get("text"))
                for w in words
            ),
        )


def _label_studio(task: dict[str, Any]) -> Labels:
    """A region's shape and its text are two results with one id. The last annotation counts."""
    done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    if not done:
        return
    quads, texts = {}, {}
    for result in done[-1]["result"]:
        value = result.get("value", {})
        if "points" in value or "x" in value:
            percent = np.array([result["original_width"], result["original_height"]]) / 100
            if "points" in value:
                quads[result["id"]] = _quad(np.array(value["points"]) * percent)
            else:
                corner, size = (
                    np.array([[value["x"], value["y"]], [value["width"], value["height"]]])
                    * percent
                )
                quads[result["id"]] = _turned(
                    [*corner, *corner + size], corner, value.get("rotation", 0)
                )
        elif "rle" in value:
            raise InputError("brush regions cannot be read; draw rectangles or polygons")
        if "text" in value:
            texts[result["id"]] = " ".join(value["text"])
    data = task["data"]
    address = data.get("image") or data.get("ocr") or next(iter(data.values()))
    name = unquote(address.partition("?d=")[2] or address.partition("?")[0])
    yield name, tuple(labelled_word(quad, texts.get(key)) for key, quad in quads.items())


def _cvat_word(shape: Element) -> TrueWord:
    if shape.tag == "box":
        box = np.array([float(shape.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")])
        quad = _turned(box, (box[:2] + box[2:]) / 2, float(shape.get("rotation", 0)))
    elif shape.tag == "polygon":
        quad = _quad([point.split(",") for point in shape.attrib["points"].split(";")])
    else:
        raise InputError(f"a {shape.tag} cannot be read; draw boxes or polygons")
    texts = (a.text for a in shape.iter("attribute") if a.get("name", "").lower() in _CVAT_TEXT)
    return labelled_word(quad, next(texts, None))


def _turned(box: Iterable[float], pivot: np.ndarray, degrees: float) -> np.ndarray:
    matrix = shift(*pivot) @ turn(np.radians(degrees)) @ shift(*-pivot)
    return _quad(warp(quads_of(list(box)), matrix))


def _quad(points: Any) -> np.ndarray:
    """A polygon of other than four corners becomes the rectangle around it."""
    corners = np.array(points, float)
    if corners.shape[1:] != (2,) or len(corners) < 3 or not np.isfinite(corners).all():
        raise ValueError("a region needs three or more points of two numbers")
    return clockwise(corners) if len(corners) == 4 else rectangle_around(corners)
