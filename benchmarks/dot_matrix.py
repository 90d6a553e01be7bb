"""Writes a domain that the shipped weights have not seen: dot-matrix displays, with word boxes."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from scenetext_torch.data.rendering.backdrops import Backdrops
from scenetext_torch.data.rendering.camera import photograph
from scenetext_torch.data.rendering.chance import Chance
from scenetext_torch.data.rendering.lettering import Typesetter
from scenetext_torch.data.rendering.phrases import Phrases
from scenetext_torch.data.rendering.typefaces import Typefaces

HEIGHT, WIDTH = 480, 640


def display(chance: Chance, setter: Typesetter, backdrops: Backdrops) -> tuple[np.ndarray, str]:
    """A photograph of one display, and its label file."""
    pitch = chance.randint(4, 8)
    lettering = None
    while lettering is None or (np.array(lettering.ink.shape) * pitch >= (HEIGHT, WIDTH)).any():
        lettering = setter.set(chance, 12, chance.randint(1, 3), chance.uniform(3, 9))
    y, x = np.mgrid[:pitch, :pitch] - (pitch - 1) / 2
    dot = (pitch * chance.uniform(0.2, 0.33) + 0.5 - np.hypot(x, y)).clip(0, 1)
    lit = np.where(lettering.ink > 100, 1, chance.uniform(0.1, 0.3))
    colour = chance.choice([(255, 170, 20), (255, 40, 30), (60, 255, 80), (230, 240, 255)])
    panel = np.kron(lit, dot)[..., None] * colour
    top, left = chance.randrange(HEIGHT - panel.shape[0]), chance.randrange(WIDTH - panel.shape[1])
    image = backdrops.draw(chance, HEIGHT, WIDTH)
    image[top:, left:][: panel.shape[0], : panel.shape[1]] = cv2.GaussianBlur(panel, (0, 0), 0.5)
    boxes = [word.box * pitch + (left, top, left - 1, top - 1) for word in lettering.words]
    return photograph(chance, image, 1), "".join(
        " ".join(f"{v:.0f}" for v in b) + "\n" for b in boxes
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out, typefaces = parser.parse_args().out, Typefaces()
    setter, backdrops = Typesetter(typefaces, Phrases(), 0, 0), Backdrops(typefaces)
    for part, count in (("train", 200), ("test", 100)):
        (out / part).mkdir(parents=True)
        for index in range(count):
            image, labels = display(Chance(f"{part} {index}"), setter, backdrops)
            Image.fromarray(image).save(out / part / f"{index}.jpg", quality=92)
            (out / part / f"gt_{index}.txt").write_text(labels, encoding="utf-8")


if __name__ == "__main__":
    main()
