"""Superpixels: the catchment basins of an edge map (Cho et al., section III-A)."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.compiled import compiled
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.regions import Regions
from scenetext_torch.ops.transfers import to_device


@dataclass(frozen=True)
class Superpixels:
    regions: Regions
    """They tile the pictures, and member k is pixel k."""
    edges: Tensor
    """2×E: the pairs that touch."""
    borders: Regions
    """E regions: the pixels on both sides of each pair's boundary."""

    @classmethod
    def of(cls, pictures: ImageBatch, strength: Tensor, steepest: float) -> Self:
        """From float RGB pictures and the edge strength at each of their pixels.

        A basin is cut where its colour steps by over `steepest` of the picture's strongest edge.
        """
        host = torch.cat([pictures.pixels, strength[:, None]], 1).detach().float().cpu().numpy()
        basins, borders, pairs = [], [], []
        for start, (height, width) in zip(pictures.starts, pictures.sizes, strict=False):
            picture = host[start : start + height * width].reshape(height, width, 4)
            labels, count = watershed(picture, steepest * float(picture[..., 3].max()))
            ends, pixel, border = _adjacency(labels, count)
            basins.append(Regions.of(np.arange(labels.size), labels.reshape(-1), count))
            borders.append(Regions.of(pixel, border, ends.shape[1]))
            pairs.append(torch.from_numpy(ends))
        firsts = accumulate(map(len, basins), initial=0)
        edges = torch.cat([ends + first for ends, first in zip(pairs, firsts, strict=False)], 1)
        found = cls(Regions.join(basins, pictures), edges, Regions.join(borders, pictures))
        return to_device(found, strength.device)


@compiled
def watershed(picture: np.ndarray, steepest: float) -> tuple[np.ndarray, int]:
    """H×W basins and their count, from H×W×4 colours and edge strength.

    Each pixel drains to a lower neighbour: of several, the nearest in colour, so that a pixel on
    a ridge joins the side that it resembles. Level pixels drain together. No pixel drains across
    a step in colour of over `steepest`.
    """
    height, width = picture.shape[:2]
    flat = picture.reshape(-1, 4)
    drain = np.arange(height * width)
    for y in range(height):
        for x in range(width):
            pixel, nearest = y * width + x, np.inf
            for other in (
                pixel - (x > 0),
                pixel + (x < width - 1),
                pixel - width * (y > 0),
                pixel + width * (y < height - 1),
            ):
                fall = flat[pixel, 3] - flat[other, 3]
                if fall > 0 or (fall == 0 and other < pixel):
                    apart = 0.0
                    for channel in range(3):
                        apart += (flat[pixel, channel] - flat[other, channel]) ** 2
                    if apart < nearest and apart <= steepest**2:
                        nearest, drain[pixel] = apart, other
    labels = np.full(height * width, -1)
    count = 0
    for pixel in range(height * width):
        bottom = pixel
        while labels[bottom] < 0 and drain[bottom] != bottom:
            bottom = drain[bottom]
        if labels[bottom] < 0:
            labels[bottom] = count
            count += 1
        on_path = pixel
        while labels[on_path] < 0:
            labels[on_path] = labels[bottom]
            on_path = drain[on_path]
    return labels.reshape(height, width), count


@compiled
def _adjacency(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """2×E touching pairs, and the pixels along their boundaries with the pair of each."""
    height, width = labels.shape
    ends = np.empty((2, 3 * count + 3), np.int64)  # A planar graph has no more.
    # Each basin's pairs with earlier ones form a linked list, newest first.
    newest, older = np.full(count, -1), np.empty(ends.shape[1], np.int64)
    members = np.empty((2, 4 * labels.size), np.int32)
    pairs = used = 0
    for y in range(height):
        for x in range(width):
            for v, u in ((y, min(x + 1, width - 1)), (min(y + 1, height - 1), x)):
                low, high = min(labels[y, x], labels[v, u]), max(labels[y, x], labels[v, u])
                if low == high:
                    continue
                pair = newest[high]
                while pair >= 0 and ends[0, pair] != low:
                    pair = older[pair]
                if pair < 0:
                    pair, pairs = pairs, pairs + 1
                    ends[0, pair], ends[1, pair] = low, high
                    older[pair], newest[high] = newest[high], pair
                members[0, used], members[0, used + 1] = y * width + x, v * width + u
                members[1, used] = members[1, used + 1] = pair
                used += 2
    return ends[:, :pairs].copy(), members[0, :used], members[1, :used]
