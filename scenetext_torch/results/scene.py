"""What a detector found in one image."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from scenetext_torch.ops.geometry import Box, Quad
from scenetext_torch.results.drawing import draw_scene, picture_bytes


@dataclass(frozen=True)
class Character:
    text: str
    confidence: float
    box: Box

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, "confidence": round(self.confidence, 4), "box": list(self.box)}


@dataclass(frozen=True)
class Word:
    text: str
    confidence: float
    box: Box
    quad: Quad
    characters: tuple[Character, ...]
    text_confidence: float | None = None
    """The chance that `text` is exactly right. None where no reader has read the word."""
    curved_outline: Quad | None = None

    @property
    def polygon(self) -> Quad:
        """Clockwise from the text's top left. It follows a curved word, and is `quad` otherwise."""
        return self.curved_outline or self.quad

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "confidence": round(self.confidence, 4),
            "text_confidence": self.text_confidence and round(self.text_confidence, 4),
            **_place(self),
            "polygon": [list(corner) for corner in self.polygon],
            "characters": [character.to_dict() for character in self.characters],
        }


@dataclass(frozen=True)
class Line:
    box: Box
    quad: Quad
    words: tuple[Word, ...]

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words if word.text)

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, **_place(self), "words": [word.to_dict() for word in self.words]}


@dataclass(frozen=True)
class Scene:
    """Lines in reading order, in the pixels of the image as a viewer shows it."""

    image: str | None
    """The file's path, if the image came from one."""
    width: int
    height: int
    lines: tuple[Line, ...] = ()
    mask: np.ndarray | None = field(default=None, repr=False, compare=False)
    """H×W booleans, true on the strokes of text, where masks were asked for."""
    error: str | None = None
    """Why the image could not be read. Only `stream` gives such scenes."""
    source: str | Tensor | None = field(default=None, repr=False, compare=False)
    """What `draw` paints on: the file, which is read again, or the pixels."""

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(words_of(self.lines))

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (line.text for line in self.lines)))

    def to_dict(self) -> dict[str, Any]:
        if self.error is not None:
            return {"image": self.image, "error": self.error}
        lines = [line.to_dict() for line in self.lines]
        return {"image": self.image, "width": self.width, "height": self.height, "lines": lines}

    def draw(self) -> Image.Image:
        """The image, with lines in red, words in blue, characters in green and each word's text."""
        return draw_scene(self)

    def word_mask(self) -> np.ndarray:
        """H×W booleans, true inside the words' quadrilaterals."""
        mask = np.zeros((self.height, self.width), np.uint8)
        for word in self.words:
            # OpenCV fills its corners' own pixels, but a right or bottom side is exclusive.
            quad = np.array(word.quad)
            cv2.fillPoly(mask, [(quad - (quad > quad.mean(0))).astype(np.int32)], (1,))
        return mask.view(bool)

    def _repr_jpeg_(self) -> bytes | None:
        """A notebook shows the overlay."""
        if self.source is None:
            return None
        picture = self.draw()
        picture.thumbnail((1280, 1280))
        return picture_bytes(picture, "JPEG")


def _place(item: Word | Line) -> dict[str, Any]:
    return {"box": list(item.box), "quad": [list(corner) for corner in item.quad]}


def words_of(lines: Iterable[Line]) -> list[Word]:
    return [word for line in lines for word in line.words]
