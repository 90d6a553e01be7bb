"""Pictures of unusual sizes and textures, with their true words."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scenetext_torch.data.rendering import Renderer, Style
from scenetext_torch.data.rendering.phrases import Phrases
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.typefaces import BUNDLED
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.geometry import quads_of
from scenetext_torch.ops.resampling import to_host_bytes

Labelled = tuple[Image.Image, list[TrueWord]]


def write(image: Image.Image, rows: list[tuple[int, int, int]], size: int, face: str) -> Labelled:
    """Fills each row, given as left, top and right, with words on a pale ground."""
    font, canvas = ImageFont.truetype(BUNDLED / face, size), ImageDraw.Draw(image)
    rng, phrases, words = Rng(size), Phrases(), []
    for x, y, right in rows:
        canvas.rectangle((x - size // 3, y, right + size // 3, y + 1.3 * size), (238, 235, 228))
        for text in phrases.line(rng, 40, rng.choice([str.lower, str.capitalize])):
            box = canvas.textbbox((x, y), text, font)
            if box[2] > right:
                break
            canvas.text((x, y), text, (25, 25, 35), font)
            words.append(TrueWord(quads_of(box), text))
            x = box[2] + 0.35 * size
    return image, words


def photograph(backdrop: Image.Image, width: int, height: int) -> Labelled:
    """Twelve small signs on an enlarged photograph, with a sensor's noise."""
    pixels = np.array(backdrop.convert("RGB").resize((width, height), Image.Resampling.BICUBIC))
    places = [
        (int(x * width), int(y * height)) for x in (0.03, 0.4, 0.8) for y in (0.03, 0.3, 0.6, 0.9)
    ]
    image, words = write(
        Image.fromarray(pixels), [(x, y, x + 400) for x, y in places], 34, "Karla-Bold.otf"
    )
    grain = np.random.default_rng(0).integers(0, 7, (height, width, 3), np.uint8)
    return Image.fromarray(cv2.add(np.array(image), grain)), words


def page() -> Labelled:
    """A4 at 150 dots per inch, in type of ten points."""
    rows = [(100, top, 1140) for top in range(100, 1640, 30)]
    return write(Image.new("RGB", (1240, 1754), (238, 235, 228)), rows, 21, "Caladea-Regular.ttf")


def screenshot() -> Labelled:
    sample = Renderer(Style(800, 1280, documents=1)).document(Rng("screenshot"), "", "screen", 15)
    return Image.fromarray(to_host_bytes(sample.image)), list(sample.truth.words)


def thumbnail(backdrop: Image.Image) -> Labelled:
    image = backdrop.convert("RGB").resize((200, 150))
    return write(image, [(20, 40, 180), (20, 90, 180)], 18, "Karla-Bold.otf")


def texture(kind: str, width: int, height: int) -> Image.Image:
    rows, columns = np.ogrid[:height, :width]
    if kind == "noise":
        return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width), np.uint8))
    return Image.fromarray((columns % 9 > 2) | (rows % 28 > 17))
