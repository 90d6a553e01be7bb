"""Any picture that a user has, as one RGB tensor."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from scenetext_torch.errors import InputError
from scenetext_torch.files import visible_files
from scenetext_torch.pixels import MAX_PIXELS, as_bytes, check_size, row_bands, to_rgb

type ImageLike = (
    str
    | os.PathLike[str]
    | bytes
    | bytearray
    | memoryview
    | BinaryIO
    | Image.Image
    | np.ndarray
    | Tensor
)

IMAGE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .png .tif .tiff .webp".split()
)
_PILLOWS_DEFAULT_LIMIT = 1024**3 // 12
_LIFTING = Lock()
_TAGS = ExifTags.Base
_TIFF_STARTS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"


def read_image(source: ImageLike, *, upright: bool = True) -> Tensor:
    """A file or its bytes, a PIL image, an H×W[×C] array or a [C×]H×W tensor, as 3×H×W bytes.

    Floats run from 0 to 1. `upright` applies the EXIF orientation, as a viewer does.
    """
    if isinstance(source, Tensor):
        tensor = source.detach().cpu()
        tensor = tensor.float() if tensor.is_floating_point() else tensor
        pixels = (tensor.permute(1, 2, 0) if tensor.ndim == 3 else tensor).numpy()
    elif isinstance(source, np.ndarray):
        pixels = source
    elif isinstance(source, Image.Image):
        with _naming(getattr(source, "filename", "") or "the PIL image"):
            pixels = _from_pil(source, upright)
    else:
        with _binary(source) as file:
            pixels = _decode(file, upright)
    shared = isinstance(source, np.ndarray | Tensor)
    rgb = to_rgb(pixels)
    return torch.from_numpy(
        np.array(rgb, order="C", copy=shared or not rgb.flags.writeable or None)
    ).permute(2, 0, 1)


def image_size(path: str | os.PathLike[str], *, upright: bool = True) -> tuple[int, int] | None:
    """A file's width and height, from its header. None if that cannot be read."""
    try:
        with _binary(path) as file:
            if _is_deep_tiff(file):
                with _first_page(file) as (page, orientation):
                    size = page.imagewidth, page.imagelength
            else:
                with _opened(file) as image:
                    # A PNG's EXIF may follow its pixels, and Pillow would decode them to look.
                    exif = Image.Image.getexif(image) if image.format == "PNG" else image.getexif()
                    size, orientation = image.size, exif.get(_TAGS.Orientation, 1)
                    if image.format == "TIFF":  # Pillow gives its size as a viewer shows it.
                        orientation = 1
    except InputError:
        return None
    return size[::-1] if upright and orientation in range(5, 9) else size


def find_images(folder: Path, also: tuple[str, ...] = ()) -> list[Path]:
    suffixes = IMAGE_SUFFIXES.union(also)
    return [path for path in visible_files(folder) if path.suffix.lower() in suffixes]


@contextmanager
def _binary(source: Any) -> Iterator[BinaryIO]:
    """A file that can seek. A user's own is read from where it stands, and is left open."""
    if isinstance(source, str | os.PathLike):
        with _naming(os.fspath(source)), open(source, "rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    elif isinstance(source, io.TextIOBase):
        raise InputError("an image's file must be open in binary mode, as with open(path, 'rb')")
    elif isinstance(source, bytes | bytearray | memoryview) or hasattr(source, "read"):
        with _naming(getattr(source, "name", "the image's bytes")):
            yield io.BytesIO(source.read() if hasattr(source, "read") else source)
    else:
        kinds = "a path, bytes, an open file, a PIL image, an array or a tensor"
        raise InputError(f"expected {kinds}, not {type(source).__name__}")


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        hint = "; save each page as a PNG first" if str(name).lower().endswith(".pdf") else ""
        raise InputError(f"cannot read {name}: not an image in a known format{hint}") from error
    except Image.DecompressionBombError as error:
        limit = f"{MAX_PIXELS:,} pixels"
        if Image.MAX_IMAGE_PIXELS != _PILLOWS_DEFAULT_LIMIT:
            limit = "pixels that this program has set in PIL.Image.MAX_IMAGE_PIXELS"
        raise InputError(f"cannot read {name}: past the limit of {limit}") from error
    except Exception as error:  # Decoders raise errors of every kind on damaged files.
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {name}: {cause}") from error


def _decode(file: BinaryIO, upright: bool) -> np.ndarray:
    """Pillow keeps only the upper byte of deep colour, so other decoders take those files."""
    if _is_deep_tiff(file):
        with _first_page(file) as (page, orientation):
            pixels = page.asarray()
            pixels = np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else pixels
            return _oriented(to_rgb(pixels), orientation if upright else 1)
    with _opened(file) as image:
        if image.format == "PNG" and _start(file)[24] == 16 and image.mode != "I;16":
            from imagecodecs import png_decode

            orientation = image.getexif().get(_TAGS.Orientation, 1)
            file.seek(0)
            return _oriented(to_rgb(png_decode(file.read())), orientation if upright else 1)
        return _from_pil(image, upright)


def _start(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(32)
    file.seek(0)
    return start


def _is_deep_tiff(file: BinaryIO) -> bool:
    if not _start(file).startswith(_TIFF_STARTS):
        return False
    with _first_page(file) as (page, _):
        return page.bitspersample > 8 and page.photometric.name == "RGB"


@contextmanager
def _first_page(file: BinaryIO) -> Iterator[tuple[Any, int]]:
    """A TIFF's picture, and its orientation."""
    from tifffile import TiffFile

    file.seek(0)
    with TiffFile(file) as tiff:
        pages: Any = tiff.pages
        check_size(pages[0].imagelength, pages[0].imagewidth)
        _check_single_page((p.imagewidth, p.imagelength, p.subfiletype) for p in pages)
        yield pages[0], int(pages[0].tags.valueof("Orientation", 1))


def _check_single_page(pages: Iterator[tuple[int, int, int]]) -> None:
    """From each page's width, height and kind. Further ones may be thumbnails or masks."""
    width, height, _ = next(pages)
    for narrower, lower, kind in pages:
        alike = abs(narrower * height - lower * width) <= max(width, height)
        if not ((kind & 0b101 and narrower <= width) or (alike and 2 * narrower <= width)):
            raise InputError("the TIFF has several pages; save each page as its own file")


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Image.Image]:
    start = _start(file)
    with ExitStack() as stack:
        if start[4:8] == b"ftyp" and start[8:12] not in (b"avif", b"avis") and b"avif" not in start:
            try:
                from pillow_heif import HeifImageFile
            except ImportError as error:
                raise InputError("HEIC needs pip install 'scenetext_torch[heic]'") from error
            image: Image.Image = HeifImageFile(file)
        else:
            try:
                image = Image.open(file)
            except Image.DecompressionBombError:
                stack.enter_context(_default_limit_lifted())
                image = Image.open(file)
        check_size(image.height, image.width)
        yield image


@contextmanager
def _default_limit_lifted() -> Iterator[None]:
    """Pillow's own limit lies just under ours. One that the host program has set always holds."""
    with _LIFTING:
        before = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = None if before == _PILLOWS_DEFAULT_LIMIT else before
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before


def _oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    image = Image.fromarray(pixels)
    image.getexif()[_TAGS.Orientation] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def _tiff_pages(image: Any) -> Iterator[tuple[int, int, int]]:
    shown = image.tell()
    try:
        for index in range(image.n_frames):
            image.seek(index)
            yield *image.size, image.tag_v2.get(_TAGS.NewSubfileType, 0)
    finally:
        image.seek(shown)


def _from_pil(image: Image.Image, upright: bool) -> np.ndarray:
    """New bytes. Bands keep the copies of a large image small."""
    check_size(image.height, image.width)
    if image.format == "TIFF" and getattr(image, "is_animated", False):
        _check_single_page(iter(list(_tiff_pages(image))))
    negative = getattr(image, "tag_v2", {}).get(_TAGS.PhotometricInterpretation) == 0
    image.load()
    if upright and image.getexif().get(_TAGS.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these, and leaves 0 as black.
        deep = np.asarray(image)
        if image.mode != "F" and 0 <= deep.min() <= deep.max() < 2**16:
            deep = deep.astype(np.uint16)
        return 255 - as_bytes(deep) if negative else as_bytes(deep)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
    for rows in row_bands(pixels):
        band = (
            image
            if len(pixels[rows]) == len(pixels)
            else image.crop((0, rows.start, image.width, rows.stop))
        )
        pixels[rows] = np.asarray(band if band.mode == mode else band.convert(mode))
    return pixels
