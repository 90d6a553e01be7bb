"""Labelled photographs on disk, in the layouts of the ICDAR competitions."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from scenetext_torch.data.label_files import (
    PPOCR_FILE,
    ReadText,
    as_lines,
    find_labels,
    pair,
    require,
)
from scenetext_torch.data.labels import parse_xml, read_strokes, read_word_crops, read_xml
from scenetext_torch.data.truth import Sample, TrueWord, Truth
from scenetext_torch.errors import InputError
from scenetext_torch.files import visible_files
from scenetext_torch.images import IMAGE_SUFFIXES, find_images, read_image
from scenetext_torch.ops.boxes import areas, intersections, share
from scenetext_torch.ops.geometry import boxes_of, quads_of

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

    def readable(self) -> "Photographs":
        """Without damaged files, which are reported now so that they cannot end a long run."""

        def opens(item: Photograph) -> bool:
            try:
                read_image(item.path)
            except InputError as error:
                log.warning("%s; it is left out", error)
                return False
            return True

        with ThreadPoolExecutor(4) as workers:
            return Photographs(tuple(compress(self.items, workers.map(opens, self.items))))


def from_xml(folder: Path) -> Photographs:
    """The photographs that a folder's `segmentation.xml`, or else its `words.xml`, names."""
    files = [folder / name for name in ("segmentation.xml", "words.xml")]
    labels = next((file for file in files if file.is_file()), None)
    if labels is None:
        raise FileNotFoundError(f"{folder} has no segmentation.xml or words.xml")
    paths = {path.relative_to(folder).as_posix().lower(): path for path in find_images(folder)}
    words = read_xml(labels, parse_xml(labels))
    require(f"{labels} names images that are missing", (n for n in words if n.lower() not in paths))
    if unnamed := len(paths) - len(words):
        log.warning("%d images in %s are not in %s, and are left out", unnamed, folder, labels.name)
    return Photographs(tuple(Photograph(n, paths[n.lower()], words[n]) for n in words))


def from_word_crops(folder: Path) -> Photographs:
    """The pictures of one word each that a folder's `labels.jsonl` names."""
    words = read_word_crops(folder / "labels.jsonl")
    return Photographs(tuple(Photograph(n, folder / n, (word,)) for n, word in words.items()))


def from_labels(folder: Path, read: ReadText | None = None) -> Photographs:
    """Each image below a folder, with its labels, and any `NAME_GT` mask and table.

    A public set says how to `read` its `gt_NAME.txt` files. Without that the labels are a user's:
    in any format, in the frame that a viewer shows, and perhaps of whole lines.
    """
    labels = find_labels(folder, read=read) if read else list(map(as_lines, find_labels(folder)))
    if not labels:
        raise FileNotFoundError(f"{folder} has no labels")
    # PPOCRLabel cuts out its words beside the images.
    crops = {
        own.file.with_name("crop_img") for own in labels if own.file.name.lower() == PPOCR_FILE
    }
    files = [path for path in visible_files(folder) if path.parent not in crops]
    extras = {(p.stem.lower(), p.suffix.lower() == ".txt"): p for p in files if _is_gt(p)}
    images = [p for p in files if p.suffix.lower() in IMAGE_SUFFIXES and not _is_gt(p)]
    names = {path: path.relative_to(folder).as_posix() for path in images}
    paired, left_over = pair(labels, ((name, path) for path, name in names.items()))
    require("images have no labels", (path for path in images if path not in paired))
    require("labels have no image", left_over)

    stems = Counter(path.stem.lower() for path in images)
    items = []
    for path in images:
        mask, table = (extras.get((f"{path.stem.lower()}_gt", text)) for text in (False, True))
        if bool(mask) != bool(table):
            raise InputError(f"{mask or table} needs both a mask's picture and its table")
        name = path.stem if stems[path.stem.lower()] == 1 else names[path]
        strokes = (mask, table) if mask and table else None
        items.append(Photograph(name, path, paired[path].words, strokes, upright=read is None))
    return Photographs(tuple(items))


def _is_gt(path: Path) -> bool:
    return path.stem.lower().endswith("_gt") and path.suffix.lower() in {".txt", *IMAGE_SUFFIXES}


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
