"""Any picture that a user has, as one RGB tensor."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor
from torch.nn import functional

from scenetext_torch.errors import InputError

ImageLike: TypeAlias = str | os.PathLike[str] | Image.Image | np.ndarray | Tensor

IMAGE_SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 160_000_000
LUMA = (0.299, 0.587, 0.114)


def read_image(source: ImageLike, *, upright: bool = True) -> Tensor:
    """A file, PIL image, H×W[×C] array or [C×]H×W tensor as a 3×H×W uint8 tensor on the CPU.

    Floats run from 0 to 1. `upright` applies the EXIF orientation, as a viewer does.
    """
    if isinstance(source, str | os.PathLike):
        pixels = _decode(Path(source), upright)
    elif isinstance(source, Image.Image):
        pixels = _from_pil(source, upright)
    elif isinstance(source, Tensor):
        tensor = source.detach().cpu()
        tensor = tensor.float() if tensor.is_floating_point() else tensor
        pixels = (tensor.permute(1, 2, 0) if tensor.ndim == 3 else tensor).numpy()
    elif isinstance(source, np.ndarray):
        pixels = source
    else:
        raise InputError(
            f"expected a path, PIL image, array or tensor, not {type(source).__name__}"
        )
    return torch.from_numpy(np.array(_to_rgb(pixels), order="C")).permute(2, 0, 1)


def find_images(folder: Path) -> list[Path]:
    """The image files below a folder, sorted, without hidden files and folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def resize(image: Tensor, height: int, width: int) -> Tensor:
    """A C×H×W image at another size, antialiased, in its own type. Floats keep their gradient."""
    if image.shape[1:] == (height, width):
        return image
    return functional.interpolate(image[None], (height, width), mode="bilinear", antialias=True)[0]


def to_unit(image: Tensor) -> Tensor:
    """Bytes as floats from 0 to 1; floats in single precision at least."""
    if image.is_floating_point():
        return image.to(torch.promote_types(image.dtype, torch.float32))
    return image.float().div_(255)


def to_host_bytes(image: Tensor) -> np.ndarray:
    """A 3×H×W image as the contiguous H×W×3 bytes that OpenCV and Numba take."""
    if image.is_floating_point():
        image = (image.detach().float() * 255).round().clamp(0, 255).byte()
    return image.permute(1, 2, 0).contiguous().cpu().numpy()


def _decode(path: Path, upright: bool) -> np.ndarray:
    try:
        with Image.open(path) as image:
            if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                raise InputError("the TIFF has several pages; save each page as its own file")
            return _from_pil(image, upright)
    except UnidentifiedImageError as error:
        hint = "; save each page as a PNG first" if path.suffix.lower() == ".pdf" else ""
        raise InputError(f"cannot read {path}: not an image in a known format{hint}") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from error


def _from_pil(image: Image.Image, upright: bool) -> np.ndarray:
    _check_size(image.height, image.width)
    if upright:
        image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return np.asarray(image)
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits to 255.
        return np.asarray(image).clip(0, 65535).astype(np.uint16)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _check_size(height: int, width: int) -> None:
    if height * width == 0:
        raise InputError(f"the image is empty ({width}×{height} pixels)")
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}×{height} pixels is past the limit of {MAX_PIXELS:,}")


def _to_rgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise InputError(
            "an array must be H×W or H×W×C, and a tensor H×W or C×H×W, with 1 to 4 channels; "
            f"read that way, this one has height, width and channels {pixels.shape}"
        )
    _check_size(*pixels.shape[:2])
    pixels = _to_bytes(pixels)
    if pixels.shape[2] in (2, 4):
        pixels = _flatten(pixels[..., :-1], pixels[..., -1:])
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        return (pixels >> 8).astype(np.uint8)
    if pixels.dtype.kind not in "fb":
        raise InputError(f"pixels must be uint8, uint16, bool or float, not {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    if not -0.01 <= low <= high <= 1.01:
        raise InputError(
            f"float pixels must lie from 0 to 1, but these run from {low:g} to {high:g}; "
            "rescale them, or pass uint8"
        )
    return (pixels * np.float32(255) + 0.5).clip(0, 255).astype(np.uint8)


def _flatten(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Lays what is visible on black if it is light and on white if it is dark, so that it shows."""
    if alpha.min() == 255:
        return colour
    covered = colour * alpha.astype(np.uint16)
    light = covered.mean() > 127 * alpha.mean()
    behind = np.uint16(0 if light else 255)
    return ((covered + behind * (255 - alpha) + 127) // 255).astype(np.uint8)
