"""Reading as a tensor operation: crops are sampled in torch, so gradients reach the pixels."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.errors import InputError
from scenetext_torch.ops.geometry import warp
from scenetext_torch.ops.resampling import source_window
from scenetext_torch.reader.alphabet import BLANK, FOREIGN, UNKNOWN, frame_classes
from scenetext_torch.reader.crops import COLUMN, FLAT_SPREAD, GAP, HEIGHT, CropBatch, crop_transform
from scenetext_torch.reader.network import FRAME, Reader

_IMPOSSIBLE = -1e4


class WordLogits(NamedTuple):
    """W words, image after image."""

    logits: Tensor
    """W×T×classes. Past a word's end, every frame is surely blank."""
    lengths: Tensor
    """W: each word's frames."""


def read_logits(reader: Reader, batch: Tensor, quads: Sequence[np.ndarray]) -> WordLogits:
    """Of each image's N×4×2 quadrilaterals."""
    crops = sample_crops(batch, quads, reader.settings.stretch)
    lengths = torch.from_numpy(np.array([crop.shape[2] // FRAME for crop in crops], int))
    padding = torch.full_like(reader.letters.bias, _IMPOSSIBLE)
    padding[BLANK] = 0
    if not crops:  # Still a function of the pixels, so that a loss over no words has a gradient.
        return WordLogits(batch.flatten()[:0, None, None] + padding, lengths.to(batch.device))
    gap = batch.new_zeros(3, HEIGHT, GAP * COLUMN)
    pixels = torch.cat([part for crop in crops for part in (normalised(crop), gap)], 2)
    owners = [[k] * (c.shape[2] // COLUMN) + [len(crops)] * GAP for k, c in enumerate(crops)]
    word = torch.tensor([k for own in owners for k in own], device=batch.device)
    strip = CropBatch(pixels[None].contiguous(memory_format=torch.channels_last), word, len(crops))
    letters = reader.read_strip(strip).letters
    frames = (torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]).to(
        batch.device
    )
    logits = padding.expand(*frames.shape, -1).index_put((frames,), letters)
    return WordLogits(logits, lengths.to(batch.device))


def spelling_losses(found: WordLogits, texts: Sequence[str], alphabet: str) -> Tensor:
    """W: minus the log-probability of each word's text, by CTC."""
    classes = frame_classes(alphabet) | {UNKNOWN: FOREIGN}
    texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
    if lacking := "".join(sorted(set("".join(texts)) - classes.keys())):
        raise InputError(f"this model cannot read {lacking}; its alphabet is {alphabet}")
    if not texts:
        return found.logits.sum((1, 2))
    lengths = found.lengths.tolist()
    for text, frames in zip(texts, lengths, strict=True):
        if len(text) + sum(map(str.__eq__, text, text[1:])) > frames:
            raise InputError(f"{text!r} is too long for its box; is it the text of another?")
    spelling = found.lengths.new_tensor([classes[c] for text in texts for c in text])
    scores = found.logits.log_softmax(2).transpose(0, 1)
    sizes = tuple(lengths), tuple(map(len, texts))
    return functional.ctc_loss(scores, spelling, *sizes, BLANK, "none")  # type: ignore[arg-type]


def sample_crops(batch: Tensor, quads: Sequence[np.ndarray], stretch: float) -> list[Tensor]:
    """3×32×W for each quadrilateral: `RectifiedCrop.cut`, differentiable in the pixels."""
    crops: list[Tensor] = []
    for image, own in zip(batch.split(1), quads, strict=True):
        # Crops that halve the image alike share a pass.
        grids: dict[tuple[int, int, int], dict[int, np.ndarray]] = defaultdict(dict)
        for index, quad in enumerate(own):
            matrix, width = crop_transform(quad, stretch)
            (left, top, *_), halvings = source_window(matrix, (width, HEIGHT), image.shape[:1:-1])
            centres = np.stack(np.meshgrid(np.arange(width), np.arange(HEIGHT)), 2) + 0.5
            step = 2**halvings
            grids[step, left % step, top % step][index] = warp(centres, cv2.invert(matrix)[1])
        cut: dict[int, Tensor] = {}
        for (step, left, top), places in grids.items():
            source = functional.avg_pool2d(image[..., top:, left:], step) if step > 1 else image
            grid = (np.concatenate([*places.values()], 1) - (left, top)) / step
            points = torch.from_numpy(2 * grid / source.shape[:1:-1] - 1).float().to(source)
            strip = functional.grid_sample(source, points[None], "bilinear", "border", False)[0]
            cut |= zip(places, strip.split([g.shape[1] for g in places.values()], 2), strict=True)
        crops += [cut[index] for index in range(len(own))]
    return crops


def normalised(crops: Tensor) -> Tensor:
    """…×3×H×W floats from 0 to 1, each with mean 0 and a spread of about 1, as in `CropBatch`."""
    centred = crops - crops.mean((-2, -1), keepdim=True)
    spread = (centred.square().mean((-2, -1), keepdim=True) + 1e-8).sqrt()
    return centred / (spread.mean(-3, keepdim=True) + FLAT_SPREAD / 255)
