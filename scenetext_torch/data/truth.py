"""What is known about an image."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np
from torch import Tensor

from scenetext_torch.ops.boxes import crop_window
from scenetext_torch.ops.geometry import boxes_of, warp

BACKGROUND, TEXT, IGNORED = 0, 1, 2
"""The values of a true mask."""


@dataclass(frozen=True)
class TrueWord:
    quad: np.ndarray
    """4×2 corners, clockwise. Upright words end at their exclusive right and bottom."""
    text: str | None = None
    ignored: bool = False
    """Neither a hit nor a miss is counted here."""
    characters: np.ndarray | None = None
    """K×4×2 corners of the characters, in order, where the set has them."""
    tight: bool = True
    """False where the characters are cells that tile the word, and not boxes around the ink."""
    punctuated: bool = True
    """False where the text leaves out any punctuation that the picture has."""
    cased: bool = True
    """False where the text is in capitals, whatever the picture shows."""
    line: bool = False
    """True where this is the label of several words."""

    @property
    def box(self) -> np.ndarray:
        return boxes_of(self.quad)[0]

    def warped(self, matrix: np.ndarray) -> Self:
        """The word under a 3×3 homography."""
        characters = None if self.characters is None else warp(self.characters, matrix)
        return replace(self, quad=warp(self.quad, matrix), characters=characters)


@dataclass(frozen=True)
class Truth:
    words: tuple[TrueWord, ...]
    mask: np.ndarray | None = None
    """H×W bytes: `BACKGROUND`, `TEXT` or `IGNORED`."""


@dataclass(frozen=True)
class Sample:
    name: str
    image: Tensor
    """3×H×W bytes, in the frame of the labels."""
    truth: Truth


class Samples(Protocol):
    """A data set, whose images are decoded or rendered when asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Sample: ...


class WordCrop(NamedTuple):
    image: Tensor
    mask: np.ndarray


def word_crops(sample: Sample) -> list[WordCrop]:
    """The crops of the `pixels` protocol. A word whose mask marks no text gives none."""
    mask = sample.truth.mask
    if mask is None:
        return []
    boxes = boxes_of([word.quad for word in sample.truth.words if not word.ignored])
    return [
        WordCrop(sample.image[:, *window].clone(), mask[window].copy())
        for box in boxes
        if (mask[window := crop_window(box, *mask.shape)] == TEXT).any()
    ]
