"""The rendered glyphs of Chars74K."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scenetext_torch.errors import InputError
from scenetext_torch.images import find_images, read_image

_CLASSES = 62


def read_glyphs(root: Path) -> Iterator[list[np.ndarray]]:
    """The grey glyphs of each class in turn: digits, capitals, then small letters."""
    folders = [root / "English" / "Fnt" / f"Sample{k:03d}" for k in range(1, _CLASSES + 1)]
    classes = [find_images(folder) for folder in folders]
    if not all(classes):
        raise InputError(
            f"Chars74K: there are no images in {folders[classes.index([])]}.\n"
            "Get EnglishFnt.tgz from the Chars74K page of de Campos, Babu and Varma, and name its "
            "folder with model.training.recogniser.glyphs=FOLDER.\n"
            "Expected: FOLDER/English/Fnt/Sample001 to Sample062, each with PNG files."
        )
    for paths in classes:
        yield [read_image(path)[0].contiguous().numpy() for path in paths]
