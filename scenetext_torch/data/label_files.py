"""Finds labels in any known format, and pairs them with the images that they name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

from scenetext_torch.data.exports import Labels, read_cvat, read_json, read_jsonl, read_ppocr
from scenetext_torch.data.labels import parse_xml, read_boxes_or_quads, read_xml
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.files import visible_files
from scenetext_torch.images import IMAGE_SUFFIXES

Target = TypeVar("Target")
ReadText = Callable[[Path], tuple[TrueWord, ...]]
ICDAR_2003_FILES = ("segmentation.xml", "words.xml", "locations.xml")
PPOCR_FILE = "label.txt"
_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]*$)")
"""Label Studio puts this before the name of a file that is uploaded to it."""


@dataclass(frozen=True)
class Labelled:
    """The words of one image."""

    name: str
    """As the labels give it. It may lack folders and a suffix, or have other folders."""
    file: Path
    words: tuple[TrueWord, ...]

    def __str__(self) -> str:
        return f"{self.name} in {self.file}"


def find_labels(
    path: Path, prefixes: tuple[str, ...] = ("gt_",), read: ReadText = read_boxes_or_quads
) -> list[Labelled]:
    """From one file, or all below a folder. There, a text file's name needs one of `prefixes`."""
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if path.is_file():
        return list(_labels(path, path.name, (*prefixes, ""), read))
    files = visible_files(path)
    # ICDAR 2003 gives the same words three times, in more and less detail.
    repeats = {
        file.with_name(poorer)
        for file in files
        if file.name in ICDAR_2003_FILES
        for poorer in ICDAR_2003_FILES[ICDAR_2003_FILES.index(file.name) + 1 :]
    }
    named = ((file, file.relative_to(path).as_posix()) for file in files if file not in repeats)
    return [labelled for file, name in named for labelled in _labels(file, name, prefixes, read)]


def as_lines(labelled: Labelled) -> Labelled:
    """In a user's own labels, a text with spaces in it is a line of words."""
    words = tuple(replace(word, line=" " in (word.text or "")) for word in labelled.words)
    return replace(labelled, words=words)


def pair(
    labels: Iterable[Labelled], targets: Iterable[tuple[str, Target]]
) -> tuple[dict[Target, Labelled], list[Labelled]]:
    """Each named target's labels, and the labels that are left over.

    Names match from their ends, in any letter case, by as many folders as tell them apart.
    """
    index: dict[tuple[str, ...], list[tuple[str, Target]]] = defaultdict(list)
    for name, target in targets:
        for key in _keys(name):
            index[key].append((name, target))
    matched = []
    left_over = []
    for labelled in labels:
        keys = *_keys(labelled.name), *_keys(_UPLOAD_PREFIX.sub("", labelled.name))
        if key := next((key for key in keys if key in index), ()):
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


def _labels(file: Path, name: str, prefixes: tuple[str, ...], read: ReadText) -> Iterator[Labelled]:
    found: Labels = iter(())
    suffix, stem = file.suffix.lower(), file.stem.lower()
    if file.name.lower() == PPOCR_FILE:
        found = read_ppocr(file)
    elif suffix == ".txt":
        if (prefix := next(filter(stem.startswith, prefixes), None)) is not None:
            image = PurePosixPath(name).parent / file.stem[len(prefix) :]
            found = iter([(str(image), read(file))])
    elif suffix == ".xml":
        root = parse_xml(file)
        if root.tag == "annotations":
            found = read_cvat(file, root)
        elif root.tag == "tagset":
            found = iter(read_xml(file, root).items())
    elif suffix in (".json", ".jsonl"):
        found = (read_json if suffix == ".json" else read_jsonl)(file)
    return (Labelled(image_name, file, words) for image_name, words in found)


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", name).lower().replace("\\", "/")).parts


def _keys(name: str) -> Iterator[tuple[str, ...]]:
    """Ever shorter ends of a name, each with an image's suffix and then without."""
    *folders, last = _parts(name) or ("",)
    stem, dot, suffix = last.rpartition(".")
    for start in range(len(folders) + 1):
        yield *folders[start:], last
        if dot + suffix in IMAGE_SUFFIXES:
            yield *folders[start:], stem
