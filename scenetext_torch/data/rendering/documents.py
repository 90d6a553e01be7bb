"""Lays out what people scan and capture: prose, tables, receipts, forms, screens and meters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from scenetext_torch.data.rendering.displays import SevenSegments
from scenetext_torch.data.rendering.line_setting import Spacing
from scenetext_torch.data.rendering.page import Page, Pen
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.screening import Font
from scenetext_torch.data.rendering.texts import Texts

KINDS = {
    "prose": 5,
    "table": 4,
    "tally": 3,
    "receipt": 4,
    "form": 2,
    "screen": 4,
    "subtitle": 1,
    "meter": 2,
}
"""With their odds."""
ON_PAPER = "prose", "table", "tally", "receipt", "form"


class Documents:
    """Each kind's method fills a page, whose pixels are a backdrop until it covers them."""

    def __init__(self, fonts: Sequence[Font], texts: Texts) -> None:
        self._texts, self._fonts = texts, [font for font in fonts if font.plain] or list(fonts)

    def prose(self, page: Page, size: int) -> None:
        rng, pen = page.rng, self._on_paper(page, size)
        leading, align = rng.uniform(1.05, 1.7), rng.choice([0, 0, 0, 0.5])
        for span in _columns(page, size, rng.choice([1, 1, 2])):
            for y in _baselines(page, size * leading):
                if rng.bernoulli(0.92):
                    page.write(pen, self._sentence(rng, rng.choice([3, 40, 40])), span, y, align)

    def table(self, page: Page, size: int) -> None:
        rng, texts, pen = page.rng, self._texts, self._on_paper(page, size)
        spans = _columns(page, size, rng.randint(2, max(2, page.width // (4 * size))))
        contents = texts.amount, texts.amount, texts.digit, texts.sign, texts.receipt
        columns = [(span, rng.choice(contents), rng.choice([0, 0.5, 1])) for span in spans]
        step, across, down = size * rng.uniform(1.15, 2.4), rng.bernoulli(0.6), rng.bernoulli(0.45)
        rule = pen.colour + (page.pixels[0, 0] - pen.colour) * rng.uniform(0, 0.8)
        for span in spans * down:
            page.box([span[0] - size / 2, 0, span[0] - size / 2, page.height], rule)
        for y in _baselines(page, step):
            if across and step > 1.4 * size:
                page.box([0, y + step / 2 - size / 3, page.width, y + step / 2 - size / 3], rule)
            for span, content, align in columns:
                if rng.bernoulli(0.92):
                    page.write(pen, content(rng), span, y, align)

    def tally(self, page: Page, size: int) -> None:
        """Short columns of lone digits, which look like words that run downwards."""
        rng, pen = page.rng, self._on_paper(page, size)
        for span in _columns(page, size, max(1, page.width // (5 * size))):
            for y in _baselines(page, size * rng.uniform(1, 1.6)):
                if rng.bernoulli(0.8):
                    page.write(pen, self._texts.digit(rng), span, y, 0.5)

    def receipt(self, page: Page, size: int) -> None:
        rng, texts, pen = page.rng, self._texts, self._on_paper(page, size)
        pen = replace(pen, spacing=Spacing(rng.uniform(0, 0.12), rng.uniform(0.3, 0.6)))
        ((left, right),) = _columns(page, size, 1)
        right = min(right, left + size * rng.uniform(14, 28))
        middle, dash = left + (right - left) * rng.uniform(0.55, 0.7), rng.uniform(0.25, 1) * size
        for y in _baselines(page, size * rng.uniform(1.05, 1.5)):
            if (draw := rng.random()) < 0.1:
                for x in np.arange(left, right, dash):
                    page.box([x, y - size / 3, x + 0.6 * dash, y - size / 3], pen.colour)
            elif draw < 0.25:
                page.write(pen, texts.receipt(rng), (left, right), y, 0.5)
            elif draw < 0.93:
                page.write(pen, texts.receipt(rng), (left, middle), y)
                page.write(pen, texts.amount(rng), (middle, right), y, 1)

    def form(self, page: Page, size: int) -> None:
        rng, label = page.rng, self._on_paper(page, size)
        entry, boxed = self._pen(rng, size, page.pixels[0, 0]), rng.bernoulli(0.5)
        for left, right in _columns(page, size, rng.choice([1, 1, 2])):
            for y in _baselines(page, size * rng.uniform(1.8, 2.8)):
                *words, last = self._texts.sign(rng)[:2]
                x = page.write(label, [*words, f"{last}:"], (left, right), y) + size / 2
                below = y + rng.uniform(0.1, 0.4) * size
                page.box([x, y - size if boxed else below, right, below], label.colour, 1)
                if rng.bernoulli(0.75):
                    words = rng.choice([self._texts.code, self._texts.receipt])(rng)
                    page.write(entry, words, (x + size / 2, right), y)

    def screen(self, page: Page, size: int) -> None:
        """Rows of labels and buttons, on bars of flat colour."""
        rng, ground = page.rng, page.rng.colour()
        pen, step = self._pen(rng, size, ground), size * rng.uniform(1.5, 2.8)
        page.pixels[:] = ground
        for y in _baselines(page, step):
            top, bottom = y - size / 3 - step / 2, y - size / 3 + step / 2
            page.box([0, top, page.width, bottom], bar := rng.choice([ground] * 3 + [rng.colour()]))
            for left, right in _columns(page, size, rng.randint(1, 4)):
                behind, button = bar, rng.bernoulli(0.25)
                if button:
                    page.box([left, top + 2, right, bottom - 2], behind := rng.colour())
                elif rng.bernoulli(0.3):  # An icon or a check box.
                    corners = left, y - 0.8 * size, left + 0.8 * size, y
                    page.box(corners, rng.colour(), rng.choice([-1, 1]))
                    left += 1.3 * size
                own = replace(pen, colour=rng.colour_against(behind, 70))
                page.write(own, self._texts.prose(rng), (left, right), y, 0.5 * button)

    def subtitle(self, page: Page, size: int) -> None:
        rng = page.rng
        colour = np.array([255, 255, rng.choice([255, 255, 0])], np.float32)
        pen = replace(self._pen(rng, size, 0 * colour), colour=colour, outline=0 * colour)
        y = rng.uniform(0.3, 0.9) * page.height
        for row in range(rng.randint(1, 2)):
            words = self._sentence(rng, rng.randint(1, 8))
            page.write(pen, words, (0, page.width), y + 1.3 * size * row, 0.5)

    def meter(self, page: Page, size: int) -> None:
        rng, size = page.rng, min(round(size * page.rng.uniform(1.2, 4)), page.width // 5)
        glass, words = rng.colour(), self._texts.display(rng)
        pen = Pen(SevenSegments(rng), size, rng.colour_against(glass, 55))
        width = pen.width(words[0]) + size * rng.uniform(0.3, 1.5)
        x, y = rng.random() * (page.width - width), rng.uniform(0.3, 0.9) * page.height
        margin = size * rng.uniform(0.1, 0.5)
        window = np.array([x, y - 0.9 * size - margin, x + width, y + margin])
        page.box(window + np.array([-1, -1, 1, 1]) * size * rng.random(), rng.colour())
        page.box(window, glass)
        page.write(pen, words, (x, x + width), y, 0.5)

    def fill(self, kind: str) -> Callable[[Page, int], None]:
        return getattr(self, kind)

    def _on_paper(self, page: Page, size: int) -> Pen:
        rng = page.rng
        paper = rng.uniform(205, 250) + 4 * rng.noise(3) if rng.bernoulli(0.85) else rng.colour()
        page.pixels[:] = paper = paper.clip(0, 255)
        pen = self._pen(rng, size, paper)
        grey = np.full(3, rng.uniform(0, 130), np.float32)
        return replace(pen, colour=grey) if paper.min() > 190 and rng.bernoulli(0.8) else pen

    def _pen(self, rng: Rng, size: int, behind: np.ndarray) -> Pen:
        (font,) = rng.choices(self._fonts, [font.weight for font in self._fonts])
        space, tracking = rng.uniform(0.22, 0.36), rng.choice([0, 0, rng.uniform(-0.03, 0.04)])
        spacing = Spacing(tracking, space, font_kerning=True)
        return Pen(font.face, size, rng.colour_against(behind, 80), spacing)

    def _sentence(self, rng: Rng, count: int) -> list[str]:
        words: list[str] = []
        while len(words) < count:
            words += self._texts.prose(rng)
        return words


def _columns(page: Page, size: int, count: int) -> list[tuple[float, float]]:
    """Spans with a gutter between them. The outer ones may run off the page."""
    rng = page.rng
    edges = np.cumsum([0, *(rng.uniform(1, 2) for _ in range(count))])
    left, right = (rng.uniform(-2, 2) * size + side for side in (0, page.width))
    edges = left + edges / edges[-1] * (right - left)
    return [(start + size / 2, stop - size / 2) for start, stop in pairwise(edges.tolist())]


def _baselines(page: Page, step: float) -> Iterator[float]:
    yield from np.arange(page.rng.uniform(0.3, 2) * step, page.height + step / 2, step).tolist()
