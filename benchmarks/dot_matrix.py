"""Writes a domain that the shipped weights have not seen: dot-matrix displays, with word boxes."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from scenetext_torch.data.rendering.backgrounds import Backgrounds
from scenetext_torch.data.rendering.camera import photograph
from scenetext_torch.data.rendering.lettering import Typesetter
from scenetext_torch.data.rendering.phrases import Phrases
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.typefaces import Typefaces

HEIGHT, WIDTH = 480, 640


def display(rng: Rng, setter: Typesetter, backgrounds: Backgrounds) -> tuple[np.ndarray, str]:
    """A photograph of one display, and its label file."""
    pitch = rng.randint(4, 8)
    lettering = None
    while lettering is None or (np.array(lettering.ink.shape) * pitch >= (HEIGHT, WIDTH)).any():
        lettering = setter.set(rng, 12, rng.randint(1, 3), rng.uniform(3, 9))
    y, x = np.mgrid[:pitch, :pitch] - (pitch - 1) / 2
    dot = (pitch * rng.uniform(0.2, 0.33) + 0.5 - np.hypot(x, y)).clip(0, 1)
    lit = np.where(lettering.ink > 100, 1, rng.uniform(0.1, 0.3))
    colour = rng.choice([(255, 170, 20), (255, 40, 30), (60, 255, 80), (230, 240, 255)])
    panel = np.kron(lit, dot)[..., None] * colour
    top, left = rng.randrange(HEIGHT - panel.shape[0]), rng.randrange(WIDTH - panel.shape[1])
    image = backgrounds.draw(rng, HEIGHT, WIDTH)
    image[top:, left:][: panel.shape[0], : panel.shape[1]] = cv2.GaussianBlur(panel, (0, 0), 0.5)
    boxes = [word.box * pitch + (left, top, left - 1, top - 1) for word in lettering.words]
    return photograph(rng, image, 1), "".join(" ".join(f"{v:.0f}" for v in b) + "\n" for b in boxes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out, typefaces = parser.parse_args().out, Typefaces()
    setter, backgrounds = Typesetter(typefaces, Phrases(), 0, 0), Backgrounds(typefaces)
    for part, count in (("train", 200), ("test", 100)):
        (out / part).mkdir(parents=True)
        for index in range(count):
            image, labels = display(Rng(f"{part} {index}"), setter, backgrounds)
            Image.fromarray(image).save(out / part / f"{index}.jpg", quality=92)
            (out / part / f"gt_{index}.txt").write_text(labels, encoding="utf-8")


if __name__ == "__main__":
    main()
