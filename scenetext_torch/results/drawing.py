"""Draws a scene's results over its image."""

from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from scenetext_torch.errors import InputError
from scenetext_torch.images import read_image, to_host_bytes

if TYPE_CHECKING:
    from scenetext_torch.results.scene import Scene

_LINE, _WORD, _CHARACTER, _LABEL = "#ff3030", "#2080ff", "#20d040", "#ffe820"


def draw_scene(scene: "Scene") -> Image.Image:
    if scene.source is None:
        raise InputError(f"this scene has no image to draw on: {scene.error}")
    picture = Image.fromarray(to_host_bytes(read_image(scene.source)))
    canvas = ImageDraw.Draw(picture)
    pen = max(1, round(max(picture.size) / 800))
    for line in scene.lines:
        canvas.line([*line.quad, line.quad[0]], _LINE, 3 * pen)
    for word in scene.words:
        for character in word.characters:
            canvas.rectangle(character.box, outline=_CHARACTER, width=pen)
        canvas.line([*word.quad, word.quad[0]], _WORD, 2 * pen)
    for word in scene.words:
        left, top, right, bottom = word.box
        size = min(max(11 * pen, min(bottom - top, right - left) // 2), 24 * pen)
        font = ImageFont.load_default(size)
        place = left, max(top, size)
        canvas.text(place, word.text, _LABEL, font, "lb", stroke_width=pen, stroke_fill="black")
    return picture
