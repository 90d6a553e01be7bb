"""Labelled photographs on disk, in the layouts of the ICDAR competitions."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenetext_torch.data.labels import read_strokes, read_xml
from scenetext_torch.data.truth import Sample, TrueWord, Truth
from scenetext_torch.errors import InputError
from scenetext_torch.geometry import areas, boxes_of, intersections, quads_of, share
from scenetext_torch.images import IMAGE_SUFFIXES, find_images, read_image

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photograph:
    name: str
    path: Path
    words: tuple[TrueWord, ...]
    strokes: tuple[Path, Path] | None = None
    """The coloured mask, and its table of characters."""
    upright: bool = False
    """Whether the labels follow the EXIF orientation. The competitions' do not."""

    def load(self) -> Sample:
        image = read_image(self.path, upright=self.upright)
        if self.strokes is None:
            return Sample(self.name, image, Truth(self.words))
        mask, characters = read_strokes(*self.strokes)
        if mask.shape != image.shape[1:]:
            raise InputError(f"the mask {self.strokes[0]} is not the size of {self.path}")
        return Sample(self.name, image, Truth(_with_characters(self.words, characters), mask))


@dataclass(frozen=True)
class Photographs:
    items: tuple[Photograph, ...]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Sample:
        return self.items[index].load()


def from_xml(folder: Path) -> Photographs:
    """The photographs that a folder's `segmentation.xml`, or else its `words.xml`, names."""
    files = [folder / name for name in ("segmentation.xml", "words.xml")]
    labels = next((file for file in files if file.is_file()), None)
    if labels is None:
        raise FileNotFoundError(f"{folder} has no segmentation.xml or words.xml")
    paths = {path.relative_to(folder).as_posix().lower(): path for path in find_images(folder)}
    words = read_xml(labels)
    _require(
        f"{labels} names images that are missing", (n for n in words if n.lower() not in paths)
    )
    if unnamed := len(paths) - len(words):
        log.warning("%d images in %s are not in %s, and are left out", unnamed, folder, labels.name)
    return Photographs(tuple(Photograph(n, paths[n.lower()], words[n]) for n in words))


def from_text_files(
    folder: Path, read: Callable[[Path], tuple[TrueWord, ...]], *, upright: bool = False
) -> Photographs:
    """Each `NAME.jpg` below a folder, with its `gt_NAME.txt` and any `NAME_GT` mask and table."""
    files: dict[str, dict[str, Path]] = defaultdict(dict)
    texts = (p for p in folder.rglob("[!.]*") if p.suffix.lower() == ".txt")
    for path in [*find_images(folder), *texts]:
        stem, is_image = path.stem.lower(), path.suffix.lower() in IMAGE_SUFFIXES
        if stem.endswith("_gt"):
            role, name = "mask" if is_image else "table", stem.removesuffix("_gt")
        elif is_image:
            role, name = "image", stem
        elif stem.startswith("gt_"):
            role, name = "words", stem.removeprefix("gt_")
        else:
            continue
        if files[role].setdefault(name, path) != path:
            raise InputError(f"{files[role][name]} and {path} have the same name")

    images, words, masks, tables = (files[role] for role in ("image", "words", "mask", "table"))
    if not words:
        raise FileNotFoundError(f"{folder} has no gt_NAME.txt files")
    _require("images have no gt_NAME.txt", (str(images[n]) for n in images.keys() - words))
    _require("label files have no image", (str(words[n]) for n in words.keys() - images))
    _require(f"masks in {folder} lack their picture or their table", masks.keys() ^ tables.keys())
    strokes = {name: (masks[name], tables[name]) for name in masks}
    return Photographs(
        tuple(
            Photograph(p.stem, p, read(words[n]), strokes.get(n), upright)
            for n, p in images.items()
        )
    )


def _with_characters(words: tuple[TrueWord, ...], boxes: np.ndarray) -> tuple[TrueWord, ...]:
    """Gives each character box to the word that holds most of it."""
    if not words:
        return words
    inside = share(intersections(boxes, boxes_of([w.quad for w in words])), areas(boxes)[:, None])
    owner = np.where(inside.max(1) > 0.5, inside.argmax(1), -1)
    return tuple(
        replace(word, characters=quads_of(boxes[owner == index])) if index in owner else word
        for index, word in enumerate(words)
    )


def _require(fault: str, culprits: Iterable[str]) -> None:
    if names := sorted(culprits):
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        raise InputError(f"{fault}: {', '.join(names[:3])}{more}")
