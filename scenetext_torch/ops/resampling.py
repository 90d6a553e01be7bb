"""Resizes and warps images, and converts between bytes and floats."""

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from scenetext_torch.ops.geometry import Box, on_pixel_centres, quads_of, shift, sides, turn, warp

_LEAST_SCALE = 0.6
"""A warp that shrinks by more would alias, so its source is halved first."""


def resize(image: Tensor, height: int, width: int) -> Tensor:
    """A C×H×W image at another size, antialiased, in its own type. Floats keep their gradient."""
    if image.shape[1:] == (height, width):
        return image
    # Enlarging needs no filter, and floats and their gradients are faster without it.
    filtered = not image.is_floating_point() or height < image.shape[1] or width < image.shape[2]
    return functional.interpolate(
        image[None], (height, width), mode="bilinear", antialias=filtered
    ).squeeze(0)


def warp_smoothly(
    image: np.ndarray, matrix: np.ndarray, size: tuple[int, int], fill: list[float] | None = None
) -> np.ndarray:
    """H×W×3 bytes under a homography, antialiased, in a picture of `size` (width, height).

    What lies outside the image is `fill`, or else its nearest pixel.
    """
    (left, top, right, bottom), halvings = source_window(matrix, size, image.shape[1::-1])
    image, matrix = image[top:bottom, left:right], matrix @ shift(left, top) @ turn(0, 2**halvings)
    for _ in range(halvings):
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
    return cv2.warpPerspective(
        image, on_pixel_centres(matrix), size, borderMode=border, borderValue=fill or [0]
    )


def source_window(
    matrix: np.ndarray, size: tuple[int, int], limit: tuple[int, ...]
) -> tuple[Box, int]:
    """What a warp sees of an image `limit` wide and high, and how often to halve that first."""
    source = warp(quads_of([0, 0, *size]), cv2.invert(matrix)[1])
    scale, halvings = size[1] / sides(source)[1], 0
    left, top = np.clip(source.min(0) - 2 / scale - 1, 0, np.array(limit) - 1).astype(int).tolist()
    right, bottom = np.clip(source.max(0) + 2 / scale + 2, 1, limit).astype(int).tolist()
    while scale * 2**halvings < _LEAST_SCALE and min(right - left, bottom - top) >> halvings > 1:
        halvings += 1
    return (left, top, right, bottom), halvings


def to_unit(image: Tensor) -> Tensor:
    """Bytes as floats from 0 to 1; in single precision, as the models are."""
    return image.float() if image.is_floating_point() else image.float().div_(255)


def to_host_bytes(image: Tensor) -> np.ndarray:
    """A 3×H×W image as the contiguous H×W×3 bytes that OpenCV and Numba take."""
    if image.is_floating_point():
        image = (image.detach().float() * 255).round().clamp(0, 255).byte()
    return image.permute(1, 2, 0).contiguous().cpu().numpy()
