"""Lays blocks of lettering into a backdrop, as signs seen by a camera."""

import string
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from scenetext_torch.data.languages import word_frequencies
from scenetext_torch.data.rendering.backgrounds import Backgrounds, smooth_noise
from scenetext_torch.data.rendering.camera import photograph, relight
from scenetext_torch.data.rendering.documents import KINDS, ON_PAPER, Documents
from scenetext_torch.data.rendering.lettering import TextBlock, Typesetter
from scenetext_torch.data.rendering.page import Page
from scenetext_torch.data.rendering.phrases import Phrases
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.screening import screened
from scenetext_torch.data.rendering.texts import Texts, WordSampler
from scenetext_torch.data.rendering.typefaces import Typefaces
from scenetext_torch.data.truth import Sample, TrueWord, Truth
from scenetext_torch.ops.geometry import on_pixel_centres, quads_of, shift, turn, warp

# Glyphs are drawn at these sizes only, so that they can be cached, and scaled from there.
_GLYPH_SIZES = (16, 40, 100)
_PLACING_ATTEMPTS = 6
_TYPE_SIZES = 10, 30
"""Of documents, in the picture's pixels."""
_PRINTED = string.printable[:94] + "‘’“”–—…•©°±×£€"


@dataclass(frozen=True)
class Style:
    height: int = 384
    width: int = 512
    smallest: float = 16
    largest: float = 90
    """Font sizes in pixels. Capitals are about 0.7 of the size."""
    blocks: int = 4
    """At most this many blocks of text."""
    turned: float = 0
    """The share of blocks at any angle. The rest are tilted a little."""
    squeezed: float = 0
    """The share of blocks that are narrowed to about half, as on a sign seen from the side."""
    stacked: float = 0
    other_scripts: float = 0
    blur: float = 1 / 11
    """The most blur, as a share of the smallest font size in the scene."""
    cropped: bool = False
    """Whether text may run out of the picture."""
    curved: float = 0
    """The share of one-line blocks that lie on an arc."""
    spaced: float = 0
    """The share of blocks whose letters stand far apart."""
    documents: float = 0
    """The share of scenes that are a page, a screen or a meter. Their words are English."""
    screened: bool = False
    """Whether to test each font's glyphs, and leave out those that are no lettering."""


class Renderer:
    """Needs no files. Folders of fonts and of backgrounds, and a word list, make it richer."""

    def __init__(
        self,
        style: Style,
        fonts: Path | None = None,
        backgrounds: Path | None = None,
        words: Path | None = None,
        alphabet: str | None = None,
    ) -> None:
        self.style = style
        typefaces = Typefaces(fonts, alphabet or "")
        phrases = Phrases(words, alphabet)
        shares = style.other_scripts, style.stacked, style.spaced
        self._typesetter = Typesetter(typefaces, phrases, *shares)
        if style.screened or style.documents:
            latin = [face for face in typefaces.lettering if "A" in face.characters]
            usable = screened(latin + typefaces.bundled, typefaces.bundled)
        if style.screened:
            typefaces.use_only([font.face for font in usable], [font.weight for font in usable])
        if style.documents:
            english = WordSampler("en", word_frequencies("en"))
            self._documents = Documents(usable, Texts(alphabet or _PRINTED, [(1, english)]))
        self._backgrounds = Backgrounds(typefaces, backgrounds)

    def render(self, rng: Rng, name: str) -> Sample:
        style = self.style
        if style.documents and rng.bernoulli(style.documents):
            return self.document(rng, name, rng.choices([*KINDS], [*KINDS.values()])[0])
        canvas = self._backgrounds.draw(rng, style.height, style.width)
        taken, mask = np.zeros((2, style.height, style.width), np.uint8)
        words: list[TrueWord] = []
        smallest = style.largest
        for _ in range(rng.randint(1, style.blocks)):
            # The geometric mean of two draws favours middling sizes.
            size = rng.log_uniform(style.smallest, style.largest)
            if rng.bernoulli(0.5):
                size = (size * rng.log_uniform(style.smallest, style.largest)) ** 0.5
            if added := self._add_block(rng, size, canvas, taken, mask):
                words += added
                smallest = min(smallest, size)
        if rng.bernoulli(0.88):  # The rest stay as clean as a screenshot.
            canvas = photograph(rng, relight(rng, canvas), min(3.5, smallest * style.blur))
        return Sample(name, torch.from_numpy(canvas).permute(2, 0, 1), Truth(tuple(words), mask))

    def document(self, rng: Rng, name: str, kind: str, size: int | None = None) -> Sample:
        """A page as a screen shows it, pixel for pixel, or as a camera or a scanner sees it."""
        style, size = self.style, size or round(rng.log_uniform(*_TYPE_SIZES))
        exact = rng.bernoulli(0.35 if kind in ON_PAPER else 0.75)
        scale, margin = (1, 1) if exact else (rng.uniform(0.55, 0.9), rng.uniform(0.95, 1.2))
        height, width = (round(side * margin / scale) for side in (style.height, style.width))
        page = Page(rng, self._backgrounds.draw(rng, height, width))
        self._documents.fill(kind)(page, round(size / scale))
        canvas, ink, matrix = page.pixels, page.ink, np.eye(3)
        if not exact:
            angle = (
                rng.uniform(-3.2, 3.2) if rng.bernoulli(style.turned / 2) else rng.gauss(0, 0.025)
            )
            view = np.diag([rng.log_uniform(0.75, 1.1), 1, 1])
            view[2, :2] = rng.noise(2) * rng.choice([0, 0.08]) / width
            matrix = shift(style.width / 2, style.height / 2) @ turn(angle, scale) @ view
            matrix = matrix @ shift(-width / 2, -height / 2)
            canvas = self._backgrounds.draw(rng, style.height, style.width)
            sheet = _lay(np.full_like(ink, 255), matrix, 1, canvas[..., 0]) == 255
            cv2.copyTo(_lay(page.pixels, matrix, scale, sheet), sheet.view(np.uint8), canvas)
            canvas = photograph(rng, relight(rng, canvas), min(2, size * style.blur / 1.5))
            ink = _lay(ink, matrix, scale, sheet) * sheet
        words = tuple(word.warped(matrix) for word in _on_page(page))
        mask = _strokes(ink / np.float32(255)).view(np.uint8)
        return Sample(name, torch.from_numpy(canvas).permute(2, 0, 1), Truth(words, mask))

    def _add_block(
        self, rng: Rng, size: float, canvas: np.ndarray, taken: np.ndarray, mask: np.ndarray
    ) -> list[TrueWord]:
        drawn = next((s for s in _GLYPH_SIZES if s >= size), _GLYPH_SIZES[-1])
        room = self.style.width / size
        dense = size < 22 and rng.bernoulli(0.3)
        lines = rng.randint(4, 9) if dense else rng.choice([1, 1, 1, 2, 2, 3])
        lines = max(1, min(lines, int(room / 2.5)))
        width = min(room, 24) * rng.uniform(0.5 if dense else 0.1, 0.9)
        lettering = self._typesetter.set(rng, drawn, lines, width)
        if lettering is None:
            return []
        if self.style.curved and lines == 1 and rng.bernoulli(self.style.curved):
            lettering = lettering.on_arc(rng.choice([1, 1, -1]) * rng.uniform(0.5, 3))
        for _ in range(_PLACING_ATTEMPTS):
            matrix = self._pose(rng, lettering, size / drawn)
            outline = warp(quads_of([0, 0, *lettering.ink.shape[::-1]]), matrix)
            inside = (outline >= 0).all() and (outline <= mask.shape[::-1]).all()
            area = cv2.fillConvexPoly(np.zeros_like(taken), np.rint(outline).astype(np.int32), (1,))
            if (inside or self.style.cropped) and area.any() and not (area & taken).any():
                break
        else:
            return []
        if rng.bernoulli(0.7):
            _panel(rng, canvas, taken, outline, size)
        _letter(rng, canvas, mask, _lay(lettering.ink, matrix, size / drawn, mask), area, size)
        taken |= area
        return [word.warped(matrix) for word in lettering.words]

    def _pose(self, rng: Rng, lettering: TextBlock, scale: float) -> np.ndarray:
        height, width = lettering.ink.shape
        angle = rng.choice([0, rng.gauss(0, 0.03), rng.gauss(0, 0.1)])
        if rng.bernoulli(self.style.turned):
            angle += rng.choice([rng.uniform(-1.6, 1.6)] * 4 + [-1.571, 1.571, 3.142])
        view = np.diag([rng.choice([1, 1, rng.log_uniform(0.6, 1.35)]), 1, 1.0])
        if rng.bernoulli(self.style.squeezed):
            view[0, 0] = rng.uniform(0.42, 0.7)
        if rng.bernoulli(0.35):
            view[0, 1] = rng.gauss(0, 0.12)
            view[2, :2] = rng.uniform(-0.4, 0.4) / width, rng.uniform(-0.15, 0.15) / height
        x, y = (rng.uniform(0.1, 0.9) * side for side in (self.style.width, self.style.height))
        return shift(x, y) @ turn(angle, scale) @ view @ shift(-width / 2, -height / 2)


@dataclass(frozen=True)
class RenderedScenes:
    """`count` scenes. Each depends only on the renderer, the seed and its index."""

    renderer: Renderer
    seed: str
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Sample:
        if not 0 <= index < self.count:
            raise IndexError(index)
        return self._draw(Rng(f"{self.seed} {index}"), f"scene_{index:05d}")

    def _draw(self, rng: Rng, name: str) -> Sample:
        return self.renderer.render(rng, name)


def _lay(ink: np.ndarray, matrix: np.ndarray, scale: float, like: np.ndarray) -> np.ndarray:
    """The ink's coverage in the scene, blurred first by as much as shrinking needs."""
    if scale < 0.9:
        ink = cv2.GaussianBlur(ink, (0, 0), 0.35 / scale)
    return cv2.warpPerspective(ink, on_pixel_centres(matrix), like.shape[::-1])


def _panel(
    rng: Rng, canvas: np.ndarray, taken: np.ndarray, outline: np.ndarray, size: float
) -> None:
    """A board behind the block, perhaps framed. It passes behind earlier blocks too."""
    along, down = outline[1] - outline[0], outline[3] - outline[0]
    along, down = (v / np.linalg.norm(v) * size * rng.log_uniform(0.03, 3) for v in (along, down))
    corners = np.rint(
        16 * (outline + np.stack([-along - down, along - down, along + down, down - along]))
    )
    board = canvas.copy()
    cv2.fillPoly(board, [corners.astype(np.int32)], rng.colour().tolist(), cv2.LINE_AA, 4)
    if rng.bernoulli(0.35):
        frame = max(1, round(size * rng.uniform(0.02, 0.14)))
        colour = rng.colour().tolist()
        cv2.polylines(board, [corners.astype(np.int32)], True, colour, frame, cv2.LINE_AA, 4)
    opacity = rng.choice([1, 1, rng.uniform(0.7, 1)])
    cv2.copyTo(cv2.addWeighted(board, opacity, canvas, 1 - opacity, 0), 1 - taken, canvas)


def _letter(
    rng: Rng,
    canvas: np.ndarray,
    mask: np.ndarray,
    ink: np.ndarray,
    area: np.ndarray,
    size: float,
) -> None:
    """Paints the ink, with a shadow, outline or texture by chance, and marks it in the mask."""
    x, y, width, height = cv2.boundingRect(area)
    window = np.s_[y : y + height, x : x + width]
    cover = ink[window].astype(np.float32) / 255
    patch = canvas[window].astype(np.float32)
    behind, spread = (v[:, 0] for v in cv2.meanStdDev(canvas[window], mask=area[window]))
    contrast = min(100, rng.choice([18, 45, 70, 90]) + float(spread.mean()))
    colour = rng.colour_against(behind, contrast)

    def paint(coverage: np.ndarray, shade: np.ndarray) -> None:
        patch[:] += (shade - patch) * coverage[..., None]

    if size > 14 and rng.bernoulli(0.15):
        offset = shift(*(rng.uniform(-0.08, 0.08) * size for _ in range(2)))
        shadow = cv2.warpAffine(cover, offset[:2], (width, height))
        shadow = cv2.GaussianBlur(shadow, (0, 0), size * rng.log_uniform(0.005, 0.05))
        paint(shadow * rng.uniform(0.5, 1), rng.colour_against(colour, 40) * 0.6)
    if size > 14 and rng.bernoulli(0.12):
        reach = 2 * max(1, round(size * rng.uniform(0.015, 0.06))) + 1
        rim = cv2.dilate(cover, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach)))
        paint(rim, rng.colour_against(colour, 70))
        colour = behind if rng.bernoulli(0.2) else colour
    if rng.bernoulli(0.25):
        cells = round(rng.log_uniform(2, 60))
        colour = colour + smooth_noise(rng, height, width, cells, 1) * contrast / 4
    paint(cover, colour)
    canvas[window] = patch.clip(0, 255)
    mask[window] |= _strokes(cover)


def _strokes(cover: np.ndarray) -> np.ndarray:
    """Strokes thinner than a pixel never reach half coverage, yet they are strokes."""
    return cover > np.maximum(0.2, 0.5 * cv2.dilate(cover, np.ones((3, 3), np.uint8)))


def _on_page(page: Page) -> Iterator[TrueWord]:
    """The words that show. One that the page's edge cuts is ignored."""
    size = page.width, page.height
    for word in page.words:
        low, high = word.box.reshape(2, 2)
        if (low >= 0).all() and (high <= size).all():
            yield word
        elif (high > 0).all() and (low < size).all():
            yield TrueWord(word.quad.clip(0, size), ignored=True)
