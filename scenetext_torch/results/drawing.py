"""Draws a scene's results over its image."""

import io
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scenetext_torch.errors import InputError
from scenetext_torch.images import read_image
from scenetext_torch.ops.resampling import to_host_bytes

if TYPE_CHECKING:
    from scenetext_torch.results.scene import Scene

_LINE, _WORD, _CHARACTER, _LABEL = "#ff3030", "#2080ff", "#20d040", "#ffe820"
_FONT = Path(__file__).parent / "fonts" / "DejaVuSans.ttf"
_SMALLEST_SIDE = 400


@lru_cache(maxsize=64)
def lettering(size: int) -> ImageFont.FreeTypeFont:
    """A font that has Latin, Greek and Cyrillic letters."""
    return ImageFont.truetype(_FONT, size)


def source_picture(scene: "Scene") -> Image.Image:
    if scene.source is None:
        raise InputError(f"this scene has no image to draw on: {scene.error}")
    return Image.fromarray(to_host_bytes(read_image(scene.source)))


def draw_scene(scene: "Scene") -> Image.Image:
    """Pens and letters grow with the image, and a thumbnail is enlarged to hold them."""
    picture = source_picture(scene)
    zoom = -(-_SMALLEST_SIDE // max(picture.size))
    picture = picture.resize((zoom * picture.width, zoom * picture.height))
    canvas = ImageDraw.Draw(picture)
    pen = max(1, round(max(picture.size) / 800))

    def outline(quad: tuple[tuple[int, int], ...], colour: str, width: int) -> None:
        canvas.line([(zoom * x, zoom * y) for x, y in (*quad, quad[0])], colour, width)

    for line in scene.lines:
        outline(line.quad, _LINE, 3 * pen)
    for word in scene.words:
        for character in word.characters:
            canvas.rectangle([zoom * side for side in character.box], None, _CHARACTER, pen)
        outline(word.quad, _WORD, 2 * pen)
    for word in scene.words:
        left, top, right, bottom = (zoom * side for side in word.box)
        size = min(max(11 * pen, min(bottom - top, right - left) // 2), 24 * pen)
        font = lettering(size)
        length = font.getlength(word.text)
        labels = [(word.text, min(left + length / 2, picture.width - length / 2))]
        level = word.quad[1][0] - word.quad[0][0] > 0.9 * (right - left) / zoom
        if level and right - left > 1.5 * length:
            labels = [(c.text, zoom * (c.box[0] + c.box[2]) / 2) for c in word.characters]
        for text, x in labels:
            place = x, max(top - 3 * pen, size)
            canvas.text(place, text, _LABEL, font, "ms", stroke_width=pen, stroke_fill="black")
    return picture


def picture_bytes(picture: Image.Image, form: Literal["JPEG", "PNG"], quality: int = 90) -> bytes:
    data = io.BytesIO()
    picture.save(data, form, quality=quality, compress_level=1)
    return data.getvalue()


def mask_bytes(mask: np.ndarray) -> bytes:
    """A PNG of H×W booleans, with 255 for true."""
    return picture_bytes(Image.fromarray(mask.view(np.uint8) * np.uint8(255)), "PNG")
