"""Fits Pan et al.'s recogniser to rendered glyphs."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from torch import Tensor

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.errors import InputError
from scenetext_torch.images import find_images, read_image
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.swt.hog import hierarchical_hog
from scenetext_torch.swt.recogniser import ALPHABET, HogRecogniser, dark_patches, squares, to_bytes

_HEIGHTS = 14, 48
"""Glyphs are shrunk to heights in this range, at which the detector meets most characters."""


def glyph_features(glyphs: Iterable[np.ndarray], rng: Rng) -> Tensor:
    """The HOG of grey, dark-on-bright glyphs."""
    pictures, boxes = [], []
    for glyph in glyphs:
        x, y, width, height = cv2.boundingRect((glyph < 128).astype(np.uint8))
        scale = min(1, rng.log_uniform(*_HEIGHTS) / max(1, height))
        padded = np.pad(glyph, 16, constant_values=255)
        small = cv2.resize(padded, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        pictures.append(torch.from_numpy(cv2.GaussianBlur(small, (0, 0), 0.6))[None] / 255)
        boxes.append([(side + 16) * scale for side in (x, y, x + width, y + height)])
    index = torch.arange(len(boxes))
    frames = squares(torch.tensor(boxes))
    return hierarchical_hog(dark_patches(ImageBatch.of(pictures), index, frames, index < 0))


def fit_recogniser(
    recogniser: HogRecogniser, features: list[Tensor], trees: int, dimensions: int, seed: int
) -> None:
    """From the HOG of each class's glyphs, in the alphabet's order."""
    assert len(features) == len(ALPHABET)
    every = torch.cat(features)
    classes = np.arange(len(features)).repeat([len(part) for part in features])
    forest = RandomForestClassifier(
        trees, max_depth=24, min_samples_leaf=2, n_jobs=torch.get_num_threads(), random_state=seed
    )
    recogniser.forest.adopt(forest.fit(to_bytes(every).numpy(), classes))

    mean = every.mean(0)
    basis = torch.linalg.eigh(torch.cov(every.T)).eigenvectors[:, -dimensions:].flip(1)
    most = max(map(len, features))
    # A class with fewer examples repeats some, which changes no distance.
    examples = (
        torch.stack([part[torch.arange(most) % len(part)] for part in features]) - mean
    ) @ basis
    steps = examples.abs().amax((0, 1)).clamp(min=1e-6) / 127
    recogniser.store(mean=mean, basis=basis, steps=steps, examples=(examples / steps).round())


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
