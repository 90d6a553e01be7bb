"""The crops of the `pixels` protocol: each true word, with its true mask."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from scenetext_torch.data.truth import TEXT, Sample
from scenetext_torch.geometry import boxes_of, crop_window


class WordCrop(NamedTuple):
    image: Tensor
    mask: np.ndarray


def word_crops(sample: Sample) -> Iterator[WordCrop]:
    """A word whose mask marks no text has no recall, and gives no crop."""
    mask = sample.truth.mask
    if mask is None:
        return
    for box in boxes_of([word.quad for word in sample.truth.words if not word.ignored]):
        rows, columns = crop_window(box, *mask.shape)
        if (mask[rows, columns] == TEXT).any():
            yield WordCrop(sample.image[:, rows, columns].clone(), mask[rows, columns].copy())
