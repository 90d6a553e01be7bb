"""The public data sets: where each comes from, its layout, and its split."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scenetext_torch.data.label_files import NoLabelsError
from scenetext_torch.data.photographs import (
    Photographs,
    from_labels,
    from_receipts,
    from_word_crops,
    from_xml,
)
from scenetext_torch.data.splits import (
    Split,
    held_back_whole,
    split_by_name,
    split_by_photograph,
    split_icdar,
)
from scenetext_torch.data.text_labels import read_boxes, read_quads
from scenetext_torch.errors import InputError
from scenetext_torch.images import find_images
from scenetext_torch.results.journal import without_results

_COMPETITION = "https://rrc.cvc.uab.es"
_OFFICIAL = re.compile(r"(?:challenge|ch)\d_(training|test)_", re.IGNORECASE)
"""The folders of the competition's downloads, such as `ch4_test_images`."""
_WORDS = re.compile("task3|word_images", re.IGNORECASE)
BOX_PROTOCOLS = ("icdar2003", "deteval", "icdar2013", "iou", "end_to_end")
_BOX_LAYOUT = 'NAME.jpg with gt_NAME.txt (left top right bottom "word"), at any depth'
_CROP_LAYOUT = "pictures of one word each, and a labels.jsonl with `image`, `text` and `quad`"
_QUAD_LAYOUT = "NAME.jpg with gt_NAME.txt (x1,y1,…,x4,y4,word), at any depth"


@dataclass(frozen=True)
class DataSet:
    """A root holds a training folder and a test folder, or is itself the one that is needed."""

    title: str
    source: str
    layout: str
    read: Callable[..., Photographs]
    protocols: tuple[str, ...]
    split: Callable[[Photographs], Split] = split_by_name
    training_folder: str = "train"
    test_folders: tuple[str, ...] = ("test",)

    def training(self, root: Path) -> Split:
        return self.split(self._part(root, "training"))

    def test(self, root: Path) -> Photographs:
        return self._part(root, "test")

    def _part(self, root: Path, part: str) -> Photographs:
        try:
            if not root.is_dir():
                raise FileNotFoundError(f"there is no folder {root}")
            return self._read_part(root, part)
        except (FileNotFoundError, NoLabelsError) as error:
            raise InputError(
                f"{self.title}: {error}.\nGet it from {self.source}, and name its folder with "
                f"data.root=FOLDER.\nExpected in FOLDER/{self.training_folder} and "
                f"FOLDER/{self.test_folders[0]}, or in FOLDER itself: {self.layout}."
            ) from error

    def _read_part(self, root: Path, part: str) -> Photographs:
        own, others = self._folders(root, part)
        if own and own[0].name in (self.training_folder, *self.test_folders):
            return self.read(own[0])
        if others and not own:
            name = self.training_folder if part == "training" else self.test_folders[0]
            raise FileNotFoundError(f"there is no folder {root / name}")
        return self.read(root, without=others) if others else self.read(root)

    def _folders(self, root: Path, part: str) -> tuple[list[Path], list[Path]]:
        """Those of a part, and those to leave out: the other part's, and downloads of cut words."""
        named = {"training": [self.training_folder], "test": [*self.test_folders]}
        own = [root / name for name in named.pop(part) if (root / name).is_dir()]
        others = [root / name for name in named.popitem()[1] if (root / name).is_dir()]
        for path in sorted(filter(Path.is_dir, root.iterdir())):
            if official := _OFFICIAL.match(path.name):
                (
                    own if official[1].lower() == part and not _WORDS.search(path.name) else others
                ).append(path)
        return own, others


class UsersSet(DataSet):
    """Its labels may lie anywhere. The two folders count only if they hold every image."""

    def training(self, root: Path) -> Split:
        photographs = self._part(root, "training").readable()
        if all(word.ignored for item in photographs.items for word in item.words):
            raise InputError(
                f"the labels below {root} mark no word at all, so training would teach the model "
                "that there is no text"
            )
        return self.split(photographs)

    def _read_part(self, root: Path, part: str) -> Photographs:
        own, others = self._folders(root, part)
        homes = {
            root / path.relative_to(root).parts[0] for path in without_results(find_images(root))
        }
        if not homes or not homes <= {*own, *others}:
            return self.read(root)
        if homes.isdisjoint(own):
            name = self.training_folder if part == "training" else self.test_folders[0]
            raise FileNotFoundError(f"there are no labelled images in {root / name}")
        return self.read(root, without=others)


_from_boxes = partial(from_labels, read=read_boxes)
_from_quads = partial(from_labels, read=read_quads)

DATA_SETS = {
    "folder": UsersSet(
        "Your own images",
        "any tool that labels words",
        'NAME.jpg with gt_NAME.txt (left top right bottom "word", or x1,y1,…,x4,y4,word; the word '
        "is optional), or with our own jsonl or a labelling tool's export, at any depth",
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
    "icdar2015_crops": DataSet(
        "Words of ICDAR 2015",
        _COMPETITION,
        _CROP_LAYOUT,
        from_word_crops,
        ("end_to_end",),
        split_by_photograph,
    ),
    "svt": DataSet(
        "Street View Text",
        "its authors, Wang and Belongie",
        _CROP_LAYOUT,
        partial(from_word_crops, cased=False, punctuated=False),
        ("end_to_end",),
        held_back_whole,
    ),
    "cute80": DataSet(
        "CUTE80",
        "its authors, Risnumawan et al.",
        _CROP_LAYOUT,
        from_word_crops,
        ("end_to_end",),
        held_back_whole,
    ),
    "sroie": DataSet(
        "SROIE",
        f"{_COMPETITION} (Scanned Receipts)",
        _QUAD_LAYOUT,
        from_receipts,
        ("iou", "end_to_end"),
    ),
    "au_mstr": DataSet(
        "AU-MSTR", "its authors, Khan and Mollah", _QUAD_LAYOUT, _from_quads, ("iou",)
    ),
}
