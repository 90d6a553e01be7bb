"""The public data sets: where each comes from, its layout, and its split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scenetext_torch.data.labels import read_boxes, read_quads
from scenetext_torch.data.photographs import Photographs, from_labels, from_word_crops, from_xml
from scenetext_torch.data.splits import Split, split_by_name, split_icdar
from scenetext_torch.errors import InputError

_Names = tuple[str, ...]
_COMPETITION = "https://rrc.cvc.uab.es"
BOX_PROTOCOLS = ("icdar2003", "deteval", "icdar2013", "iou", "end_to_end")
_BOX_LAYOUT = 'NAME.jpg with gt_NAME.txt (left top right bottom "word"), at any depth'
_QUAD_LAYOUT = "NAME.jpg with gt_NAME.txt (x1,y1,…,x4,y4,word), at any depth"


@dataclass(frozen=True)
class DataSet:
    """A root holds a training folder and a test folder, or is itself the one that is needed."""

    title: str
    source: str
    layout: str
    read: Callable[[Path], Photographs]
    protocols: tuple[str, ...]
    split: Callable[[Photographs], Split] = split_by_name
    training_folder: str = "train"
    test_folders: tuple[str, ...] = ("test",)

    def training(self, root: Path) -> Split:
        return self.split(self._part(root, (self.training_folder,), self.test_folders))

    def test(self, root: Path) -> Photographs:
        return self._part(root, self.test_folders, (self.training_folder,))

    def _part(self, root: Path, wanted: _Names, others: _Names) -> Photographs:
        try:
            if not root.is_dir():
                raise FileNotFoundError(f"there is no folder {root}")
            return self._read_part(root, wanted, others)
        except FileNotFoundError as error:
            raise InputError(
                f"{self.title}: {error}.\nGet it from {self.source}, and name its folder with "
                f"data.root=FOLDER.\nExpected in FOLDER/{self.training_folder} and "
                f"FOLDER/{self.test_folders[0]}, or in FOLDER itself: {self.layout}."
            ) from error

    def _read_part(self, root: Path, wanted: _Names, others: _Names) -> Photographs:
        for name in wanted:
            if (root / name).is_dir():
                return self.read(root / name)
        if any((root / name).is_dir() for name in others):
            raise FileNotFoundError(f"there is no folder {root / wanted[0]}")
        return self.read(root)


class UsersSet(DataSet):
    """Its labels may lie anywhere. The two folders count only if they hold every image."""

    def training(self, root: Path) -> Split:
        return self.split(self._part(root, (self.training_folder,), self.test_folders).readable())

    def _read_part(self, root: Path, wanted: _Names, others: _Names) -> Photographs:
        items = self.read(root).items
        homes = [item.path.relative_to(root).parts[0] for item in items]
        if set(homes) <= {*wanted, *others}:
            items = tuple(item for item, home in zip(items, homes, strict=True) if home in wanted)
        if not items:
            raise FileNotFoundError(f"there are no labelled images in {root / wanted[0]}")
        return Photographs(items)


_from_boxes = partial(from_labels, read=read_boxes)
_from_quads = partial(from_labels, read=read_quads)

DATA_SETS = {
    "folder": UsersSet(
        "Your own images",
        "any tool that labels words",
        'NAME.jpg with gt_NAME.txt (left top right bottom "word", or x1,y1,…,x4,y4,word; the word '
        "is optional), or with our own jsonl or an export of PPOCRLabel, Label Studio or CVAT, at "
        "any depth",
        from_labels,
        ("iou", "deteval", "icdar2003", "end_to_end"),
    ),
    "icdar2003": DataSet(
        "ICDAR 2003",
        "http://www.iapr-tc11.org (ICDAR 2003 Robust Reading Competitions)",
        "segmentation.xml or words.xml, beside the folders of photographs that it names",
        from_xml,
        BOX_PROTOCOLS,
        split_icdar,
        "SceneTrialTrain",
        ("SceneTrialTest",),
    ),
    "icdar2013": DataSet(
        "ICDAR 2013",
        f"{_COMPETITION} (Focused Scene Text)",
        f"{_BOX_LAYOUT}; for masks, also NAME_GT.bmp or .png with NAME_GT.txt",
        _from_boxes,
        BOX_PROTOCOLS,
        split_icdar,
        test_folders=("test", "holdout"),
    ),
    "icdar2015": DataSet(
        "ICDAR 2015",
        f"{_COMPETITION} (Incidental Scene Text)",
        _QUAD_LAYOUT,
        _from_quads,
        ("iou", "end_to_end"),
    ),
    "born_digital": DataSet(
        "Born-Digital Images", _COMPETITION, _BOX_LAYOUT, _from_boxes, BOX_PROTOCOLS
    ),
    "iiit5k": DataSet(
        "IIIT 5K-word",
        "its authors, Mishra, Alahari and Jawahar",
        "pictures of one word each, and a labels.jsonl with `image`, `text` and `boxes`",
        from_word_crops,
        ("end_to_end",),
    ),
    "au_mstr": DataSet(
        "AU-MSTR", "its authors, Khan and Mollah", _QUAD_LAYOUT, _from_quads, ("iou",)
    ),
}
