"""Labelled photographs on disk, in the layouts of the ICDAR competitions."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from scenetext_torch.data.label_files import (
    PPOCR_FILE,
    PPOCR_STATES,
    ReadText,
    as_lines,
    labels_in,
    pair,
    require,
    stroke_files,
)
from scenetext_torch.data.labels import Labelled, parse_xml, read_word_crops, read_xml
from scenetext_torch.data.text_labels import read_quads, read_strokes
from scenetext_torch.data.truth import Sample, TrueWord, Truth
from scenetext_torch.errors import InputError
from scenetext_torch.files import visible_files
from scenetext_torch.images import IMAGE_SUFFIXES, find_images, image_size, read_image
from scenetext_torch.ops.boxes import areas, intersections, share
from scenetext_torch.ops.geometry import boxes_of, quads_of
from scenetext_torch.results.journal import without_results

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


def from_word_crops(folder: Path, **traits: Any) -> Photographs:
    """The pictures of one word each in a folder's `labels.jsonl`. `traits` are `TrueWord`'s."""
    words = read_word_crops(folder / "labels.jsonl").items()
    return Photographs(tuple(Photograph(n, folder / n, (replace(w, **traits),)) for n, w in words))


def from_labels(
    folder: Path, read: ReadText | None = None, without: Collection[Path] = ()
) -> Photographs:
    """Each image below a folder, but not in the subfolders `without`, with its labels and mask.

    A public set says how to `read` its `gt_NAME.txt` files. Without that the labels are a user's:
    in any format, in the frame that a viewer shows, and perhaps of whole lines.
    """
    every = visible_files(folder)
    files = [path for path in every if folder / path.relative_to(folder).parts[0] not in without]
    labels = (
        labels_in(folder, files, read=read)
        if read
        else list(map(as_lines, labels_in(folder, files)))
    )
    strokes = stroke_files(files)
    images, others = _images(files), _images(sorted(set(every) - set(files)))
    names = {path: path.relative_to(folder).as_posix() for path in (*images, *others)}
    # A file that labels many images may name those of the other folders too.
    shared = Counter(own.file for own in labels)
    elsewhere = (
        pair((own for own in labels if shared[own.file] > 1), ((n, p) for p, n in names.items()))[0]
        if others
        else {}
    )
    taken = {id(elsewhere[p]) for p in others if p in elsewhere}
    paired, left_over = pair(
        (own for own in labels if id(own) not in taken), ((names[p], p) for p in images)
    )

    unlabelled = [path for path in images if path not in paired]
    if unlabelled and any(path.name.lower() == PPOCR_STATES for path in files):
        log.warning(
            "%d images are not labelled yet, such as %s; they are left out",
            len(unlabelled),
            unlabelled[0],
        )
    else:
        require("images have no labels", unlabelled)
    require("labels have no image", left_over)

    stems, items = Counter(path.stem.lower() for path in images), []
    for path in (path for path in images if path in paired):
        mask, table = strokes.get(path.stem.lower(), (None, None))
        if bool(mask) != bool(table):
            raise InputError(f"{mask or table} needs both a mask's picture and its table")
        name = path.stem if stems[path.stem.lower()] == 1 else names[path]
        words = _on_image(paired[path], image_size(path, upright=read is None))
        items.append(
            Photograph(name, path, words, (mask, table) if mask and table else None, read is None)
        )
    return Photographs(tuple(items))


def _images(files: Sequence[Path]) -> list[Path]:
    """Without masks, our own drawings, and the words that PPOCRLabel cuts out beside its labels."""
    masks = {mask for mask, _ in stroke_files(files).values()}
    crops = {path.with_name("crop_img") for path in files if path.name.lower() == PPOCR_FILE}
    images = (p for p in files if p.suffix.lower() in IMAGE_SUFFIXES and p not in masks)
    return without_results(path for path in images if path.parent not in crops)


def _on_image(labelled: Labelled, size: tuple[int, int] | None) -> tuple[TrueWord, ...]:
    words = labelled.fitted(size).words
    for box in (word.box for word in words if not word.ignored):
        if size and ((box[:2] >= size).any() or (box[2:] <= 0).any()):
            raise InputError(
                f"{labelled}: the box {box.round().astype(int).tolist()} lies wholly outside the "
                f"image of {size[0]}×{size[1]} pixels; was the image resized or turned since?"
            )
    return words


def from_receipts(folder: Path) -> Photographs:
    """SROIE labels parts of lines, in capitals, and writes *** for what cannot be read."""
    items = []
    for item in from_labels(folder, read_quads).items:
        words = (
            replace(w, cased=False, line=" " in (w.text or ""), ignored="***" in (w.text or ""))
            for w in item.words
        )
        items.append(replace(item, words=tuple(words)))
    return Photographs(tuple(items))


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
