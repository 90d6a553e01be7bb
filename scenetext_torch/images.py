"""Any picture that a user has, as one RGB tensor."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from scenetext_torch.errors import InputError
from scenetext_torch.files import visible_files

ImageLike: TypeAlias = str | os.PathLike[str] | Image.Image | np.ndarray | Tensor

IMAGE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .png .tif .tiff .webp".split()
)
MAX_PIXELS = 210_000_000
"""Just over the 200 megapixels of the largest sensors in phones."""
_BAND_PIXELS = 2_000_000

# Pillow refuses twice its setting, and by default that lies under our own limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)


def read_image(source: ImageLike, *, upright: bool = True) -> Tensor:
    """A file, PIL image, H×W[×C] array or [C×]H×W tensor as a 3×H×W uint8 tensor on the CPU.

    Floats run from 0 to 1. `upright` applies the EXIF orientation, as a viewer does.
    """
    if isinstance(source, str | os.PathLike):
        with _opened(Path(source)) as image:
            pixels = _from_pil(image, upright)
    elif isinstance(source, Image.Image):
        with _naming(getattr(source, "filename", "") or "the PIL image"):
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
    own = not isinstance(source, np.ndarray | Tensor)
    return torch.from_numpy(
        np.array(_to_rgb(pixels), order="C", copy=None if own else True)
    ).permute(2, 0, 1)


def count_pixels(source: ImageLike) -> int:
    """Of a decoded image, or of a file by its header alone; 0 if that cannot be read."""
    if isinstance(source, Tensor):
        return source[0].numel()
    try:
        with _opened(Path(source)) as image:  # type: ignore[arg-type]
            return image.width * image.height
    except InputError:
        return 0


def find_images(folder: Path, also: tuple[str, ...] = ()) -> list[Path]:
    suffixes = IMAGE_SUFFIXES.union(also)
    return [path for path in visible_files(folder) if path.suffix.lower() in suffixes]


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        hint = "; save each page as a PNG first" if str(name).lower().endswith(".pdf") else ""
        raise InputError(f"cannot read {name}: not an image in a known format{hint}") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"cannot read {name}: past the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # Decoders raise errors of every kind on damaged files.
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {name}: {cause}") from error


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with _naming(path):
        if path.suffix.lower() in (".heic", ".heif"):
            try:
                from pillow_heif import register_heif_opener
            except ImportError as error:
                raise InputError("HEIC needs pip install 'scenetext_torch[heic]'") from error
            register_heif_opener()
        with Image.open(path) as image:
            _check_size(image.height, image.width)
            yield image


def _from_pil(image: Image.Image, upright: bool) -> np.ndarray:
    """New bytes. Bands keep the copies of a large image small."""
    _check_size(image.height, image.width)
    if image.format == "TIFF" and getattr(image, "is_animated", False):
        raise InputError("the TIFF has several pages; save each page as its own file")
    image.load()
    if upright and image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return _to_bytes(np.asarray(image))
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits to 255.
        deep = np.asarray(image)
        return _to_bytes(deep.astype(np.uint16) if 0 <= deep.min() <= deep.max() < 2**16 else deep)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
    for rows in _bands(pixels):
        band = (
            image
            if len(pixels[rows]) == len(pixels)
            else image.crop((0, rows.start, image.width, rows.stop))
        )
        pixels[rows] = np.asarray(band if band.mode == mode else band.convert(mode))
    return pixels


def _bands(pixels: np.ndarray) -> Iterator[slice]:
    step = max(1, _BAND_PIXELS // pixels.shape[1])
    return (slice(top, min(top + step, len(pixels))) for top in range(0, len(pixels), step))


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
    return pixels if pixels.shape[2] == 3 else pixels.repeat(3, 2)


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        # Cameras and scanners often fill only 8 to 14 of the 16 bits.
        top = int(pixels.max()).bit_length()
        return (pixels >> max(0, top - 8)).astype(np.uint8)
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
    """Lays what is visible on white, on black, or on grey if it is both dark and light."""
    if alpha.min() == 255:
        return colour
    bands, tones = list(_bands(colour)), np.zeros(256)
    for rows in bands:
        tones += np.bincount(
            colour[rows, :, colour.shape[2] // 2].ravel(), alpha[rows].ravel(), 256
        )
    both = min(tones[:64].sum(), tones[192:].sum()) > 0.05 * tones.sum()
    behind = np.uint16(128 if both else 0 if tones[128:].sum() > tones[:128].sum() else 255)
    flat = np.empty(colour.shape, np.uint8)
    for rows in bands:
        cover = alpha[rows].astype(np.uint16)
        flat[rows] = (colour[rows] * cover + behind * (255 - cover) + 127) // 255
    return flat
