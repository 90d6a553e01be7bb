"""Any picture that a user has, as one RGB tensor."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from torch import Tensor
from torch.nn import functional

from scenetext_torch.errors import InputError
from scenetext_torch.geometry import on_pixel_centres, quads_of, shift, sides, turn, warp

ImageLike: TypeAlias = str | os.PathLike[str] | Image.Image | np.ndarray | Tensor

IMAGE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .png .tif .tiff .webp".split()
)
MAX_PIXELS = 210_000_000
"""Just over the 200 megapixels of the largest sensors in phones."""
LUMA = (0.299, 0.587, 0.114)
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


def visible_files(folder: Path) -> list[Path]:
    """The files below a folder, sorted, without hidden files and folders. Links are followed."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename}: {error.strerror}")

    files, seen = [], set()
    for home, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(home)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(home, name) for name in names if not name.startswith(".")]
    return sorted(files)


def find_images(folder: Path, also: tuple[str, ...] = ()) -> list[Path]:
    suffixes = IMAGE_SUFFIXES.union(also)
    return [path for path in visible_files(folder) if path.suffix.lower() in suffixes]


def resize(image: Tensor, height: int, width: int) -> Tensor:
    """A C×H×W image at another size, antialiased, in its own type. Floats keep their gradient."""
    if image.shape[1:] == (height, width):
        return image
    return functional.interpolate(image[None], (height, width), mode="bilinear", antialias=True)[0]


def warp_smoothly(
    image: np.ndarray, matrix: np.ndarray, size: tuple[int, int], fill: list[float] | None = None
) -> np.ndarray:
    """H×W×3 bytes under a homography, antialiased, in a picture of `size` (width, height).

    What lies outside the image is `fill`, or else its nearest pixel.
    """
    source = warp(quads_of([0, 0, *size]), cv2.invert(matrix)[1])
    scale = size[1] / sides(source)[1]
    limit = np.array(image.shape[1::-1])
    left, top = np.clip(source.min(0) - 2 / scale - 1, 0, limit - 1).astype(int)
    right, bottom = np.clip(source.max(0) + 2 / scale + 2, 1, limit).astype(int)
    image, matrix = image[top:bottom, left:right], matrix @ shift(left, top)
    while scale < 0.6 and min(image.shape[:2]) > 1:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        matrix, scale = matrix @ turn(0, 2), scale * 2
    border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
    return cv2.warpPerspective(
        image, on_pixel_centres(matrix), size, borderMode=border, borderValue=fill or [0]
    )


def to_unit(image: Tensor) -> Tensor:
    """Bytes as floats from 0 to 1; in single precision, as the models are."""
    return image.float() if image.is_floating_point() else image.float().div_(255)


def to_host_bytes(image: Tensor) -> np.ndarray:
    """A 3×H×W image as the contiguous H×W×3 bytes that OpenCV and Numba take."""
    if image.is_floating_point():
        image = (image.detach().float() * 255).round().clamp(0, 255).byte()
    return image.permute(1, 2, 0).contiguous().cpu().numpy()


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
