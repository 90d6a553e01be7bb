"""Arrays of any depth, with or without colour and transparency, as RGB bytes."""

from collections.abc import Iterator

import numpy as np

from scenetext_torch.errors import InputError

MAX_PIXELS = 210_000_000
"""Just over the 200 megapixels of the largest sensors in phones."""
_BAND_PIXELS = 2_000_000
_STRAY_SHARE = 0.001
"""Up to this share of a deep image's values may be hot or saturated pixels."""


def to_rgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise InputError(
            "an array must be H×W or H×W×C, and a tensor H×W or C×H×W, with 1 to 4 channels; "
            f"read that way, this one has height, width and channels {pixels.shape}"
        )
    check_size(*pixels.shape[:2])
    if pixels.shape[2] in (2, 4):
        pixels = _flatten(as_bytes(pixels[..., :-1]), as_bytes(pixels[..., -1:], strays=False))
    pixels = as_bytes(pixels)
    return pixels if pixels.shape[2] == 3 else pixels.repeat(3, 2)


def as_bytes(pixels: np.ndarray, *, strays: bool = True) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if (pixels.dtype.kind, pixels.dtype.itemsize) == ("u", 2):  # In either order of bytes.
        return (pixels >> max(0, _used_bits(pixels, strays) - 8)).clip(max=255).astype(np.uint8)
    if pixels.dtype.kind not in "fb":
        raise InputError(f"pixels must be uint8, uint16, bool or float, not {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    if not -0.01 <= low <= high <= 1.01:
        raise InputError(
            f"float pixels must lie from 0 to 1, but these run from {low:g} to {high:g}; "
            "rescale them, or pass uint8"
        )
    return (pixels * np.float32(255) + 0.5).clip(0, 255).astype(np.uint8)


def row_bands(pixels: np.ndarray) -> Iterator[slice]:
    step = max(1, _BAND_PIXELS // pixels.shape[1])
    return (slice(top, min(top + step, len(pixels))) for top in range(0, len(pixels), step))


def check_size(height: int, width: int) -> None:
    if height * width == 0:
        raise InputError(f"the image is empty ({width}×{height} pixels)")
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}×{height} pixels is past the limit of {MAX_PIXELS:,}")


def _flatten(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Lays what is visible on white, on black, or on grey if it is both dark and light."""
    if alpha.min() == 255:
        return colour
    bands, tones = list(row_bands(colour)), np.zeros(256)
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


def _used_bits(pixels: np.ndarray, strays: bool) -> int:
    """Cameras and scanners often fill only 8 to 14 of 16 bits, but for a few stray pixels."""
    top = int(pixels.max()).bit_length()
    allowed = max(3, _STRAY_SHARE * pixels.size) if strays and pixels.size > 300 else 0
    for bits in range(8, top - 1):
        if np.count_nonzero(pixels >= 2**bits) <= allowed:
            return bits
    return top
