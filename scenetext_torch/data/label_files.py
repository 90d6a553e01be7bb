"""Finds labels in any known format, and pairs them with the images that they name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from scenetext_torch.data.exports import (
    is_paddle_list,
    read_cvat,
    read_json,
    read_jsonl,
    read_paddle,
    read_paddle_states,
)
from scenetext_torch.data.labels import Labelled, parse_xml, read_xml
from scenetext_torch.data.text_labels import read_boxes_or_quads
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.files import visible_files
from scenetext_torch.images import IMAGE_SUFFIXES

ReadText = Callable[[Path], tuple[TrueWord, ...]]
ICDAR_2003_FILES = ("segmentation.xml", "words.xml", "locations.xml")
PPOCR_FILE, PPOCR_STATES = "label.txt", "filestate.txt"
KNOWN_FORMATS = (
    "gt_NAME.txt files as ICDAR's, ICDAR 2003's XML, our own JSON, the lists of PPOCRLabel and "
    "PaddleOCR, and the exports of Label Studio, CVAT and LabelMe"
)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""Label Studio puts this before the name of a file that is uploaded to it."""


class NoLabelsError(InputError):
    pass


def find_labels(path: Path, prefixes: tuple[str, ...] = ("gt_",)) -> list[Labelled]:
    """From one file, or all below a folder. There, a text file's name needs one of `prefixes`."""
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if path.is_file():
        return labels_in(path.parent, [path], (*prefixes, ""))
    return labels_in(path, visible_files(path), prefixes)


def labels_in(
    folder: Path,
    files: Sequence[Path],
    prefixes: tuple[str, ...] = ("gt_",),
    read: ReadText = read_boxes_or_quads,
) -> list[Labelled]:
    """Those of some files below a folder. There must be some."""
    # ICDAR 2003 gives the same words three times, in more and less detail.
    passed = {
        file.with_name(poorer)
        for file in files
        if file.name in ICDAR_2003_FILES
        for poorer in ICDAR_2003_FILES[ICDAR_2003_FILES.index(file.name) + 1 :]
    }
    passed.update(table for _, table in stroke_files(files).values() if table)
    labels: list[Labelled] = []
    for file in (file for file in files if file not in passed):
        labels += _labels(file, file.relative_to(folder).as_posix(), prefixes, read)
    for states in (file for file in files if file.name.lower() == PPOCR_STATES):
        listed = {_parts(own.name)[-1] for own in labels if own.file.parent == states.parent}
        labels += [own for own in read_paddle_states(states) if _parts(own.name)[-1] not in listed]
    if not labels:
        unread = next((file for file in files if file.suffix.lower() in (".json", ".xml")), None)
        fault = f"{unread} holds no labels of a known kind" if unread else f"{folder} has no labels"
        raise NoLabelsError(f"{fault}. We read {KNOWN_FORMATS}")
    return labels


def stroke_files(files: Sequence[Path]) -> dict[str, tuple[Path | None, Path | None]]:
    """ICDAR 2013's masks with their tables, by their image's stem: `NAME_GT`, or else `gt_NAME`."""
    found: dict[str, tuple[Path | None, Path | None]] = {}
    tables = {file.with_suffix(""): file for file in files if file.suffix.lower() == ".txt"}
    for file in (file for file in files if file.suffix.lower() in IMAGE_SUFFIXES):
        stem, table = file.stem.lower(), tables.get(file.with_suffix(""))
        if stem.endswith("_gt") or (stem.startswith("gt_") and table):
            found[stem[:-3] if stem.endswith("_gt") else stem[3:]] = file, table
    for stem, table in ((key.name.lower(), table) for key, table in tables.items()):
        if stem.endswith("_gt"):
            found.setdefault(stem[:-3], (None, table))
    return found


def as_lines(labelled: Labelled) -> Labelled:
    """In a user's own labels, a text with spaces in it is a line of words."""
    words = tuple(replace(word, line=" " in (word.text or "")) for word in labelled.words)
    return replace(labelled, words=words)


def pair[Target](
    labels: Iterable[Labelled], targets: Iterable[tuple[str, Target]]
) -> tuple[dict[Target, Labelled], list[Labelled]]:
    """Each named target's labels, and the labels that are left over.

    Names match from their ends, in any letter case, by as many folders as tell them apart.
    """
    index: dict[tuple[str, ...], list[tuple[str, Target]]] = defaultdict(list)
    for name, target in targets:
        for key in {*_keys(name), *_keys(name, uploaded=True)}:
            index[key].append((name, target))
    matched = []
    left_over = []
    for labelled in labels:
        keys = *_keys(labelled.name), *_keys(labelled.name, uploaded=True)
        if key := next(
            (key for key in keys if key in index and _fits(key, labelled, index[key])), ()
        ):
            matched.append((key, labelled))
        else:
            left_over.append(labelled)
    paired: dict[Target, Labelled] = {}
    closeness: dict[Target, int] = {}
    for key, labelled in sorted(matched, key=lambda match: -len(match[0])):
        # Of a.jpg and sub/a.jpg, the name "a" means the one that "sub/a" has not taken.
        free = [match for match in index[key] if closeness.get(match[1], 0) <= len(key)]
        if len(free) > 1:
            free = [m for m in free if len(_parts(m[0])) == len(_parts(labelled.name))] or free
        if len(free) > 1:
            raise InputError(f"{labelled} could be {free[0][0]} or {free[1][0]}")
        if not free:
            left_over.append(labelled)
            continue
        ((name, target),) = free
        closeness[target] = len(key)
        if (other := paired.setdefault(target, labelled)) is not labelled:
            raise InputError(f"{name} has two sets of labels: {other}, and {labelled}")
    return paired, left_over


def require(fault: str, culprits: Iterable[object]) -> None:
    if names := sorted(map(str, culprits)):
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        raise InputError(f"{fault}: {', '.join(names[:3])}{more}")


def _labels(file: Path, name: str, prefixes: tuple[str, ...], read: ReadText) -> Iterable[Labelled]:
    suffix, stem = file.suffix.lower(), file.stem.lower()
    if suffix == ".txt" and file.name.lower() != PPOCR_STATES:
        if file.name.lower() == PPOCR_FILE or is_paddle_list(file):
            return read_paddle(file)
        if (prefix := next(filter(stem.startswith, prefixes), None)) is not None:
            image = PurePosixPath(name).parent / file.stem[len(prefix) :]
            return [Labelled(str(image), file, read(file))]
    elif suffix == ".xml":
        root = parse_xml(file)
        if root.tag == "annotations":
            return read_cvat(file, root)
        if root.tag == "tagset":
            return [Labelled(image, file, words) for image, words in read_xml(file, root).items()]
    elif suffix in (".json", ".jsonl"):
        return (read_json if suffix == ".json" else read_jsonl)(file)
    return ()


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", name).lower().replace("\\", "/")).parts


def _keys(name: str, *, uploaded: bool = False) -> Iterator[tuple[str, ...]]:
    """Ever shorter ends of a name, each with an image's suffix and then without."""
    *folders, last = _parts(name) or ("",)
    if uploaded:  # As Label Studio renames an upload. The mark keeps these apart from true names.
        last = "\0" + re.sub(r"[^-\w.]", "", _UPLOAD_PREFIX.sub("", last).strip().replace(" ", "_"))
    stem, dot, suffix = last.rpartition(".")
    for start in range(len(folders) + 1):
        yield *folders[start:], last
        if dot + suffix in IMAGE_SUFFIXES:
            yield *folders[start:], stem


def _fits(key: tuple[str, ...], labelled: Labelled, targets: Sequence[tuple[str, Any]]) -> bool:
    """A name counts as renamed only if one side really was uploaded."""
    names = labelled.name, *(name for name, _ in targets)
    return key[-1][:1] != "\0" or any(_UPLOAD_PREFIX.match((_parts(n) or ("",))[-1]) for n in names)
