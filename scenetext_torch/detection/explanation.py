"""Draws what each stage of a detector made of one image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.results import Scene
from scenetext_torch.results.drawing import lettering, source_picture

_PANEL, _NARROWEST, _LOWEST_TABLE = 720, 600, 300
_TITLE, _ROW = 30, 20
_FAINTEST_EDGE = 0.15


class Rival(NamedTuple):
    """A word hypothesis, and how it fared."""

    quad: np.ndarray
    text: str
    origin: str
    before: tuple[float, float]
    after: tuple[float, float]
    """The chances that it is a word and that its text is exact: by its own cues, and in the CRF."""


Contests = Sequence[Sequence[Rival]]
"""Each has a winner, and then the rivals that it beat. The closest contest is first."""


def explanation(scene: Scene, crf: CrfOutput, contests: Contests | None) -> Image.Image:
    """Six panels, and three more of a word CRF's contests. The scene must have its mask."""
    assert scene.mask is not None
    scale = _PANEL / max(scene.width, scene.height)
    size = max(1, round(scene.width * scale)), max(1, round(scene.height * scale))
    dim = ImageEnhance.Brightness(ImageOps.grayscale(source_picture(scene).resize(size)))
    backdrop = dim.enhance(0.5).convert("RGB")
    first_pass = (crf.candidates.image == 0).cpu().numpy()
    quads, field = crf.candidates.quads.cpu().numpy() * scale, crf.potentials.field
    before, after = (
        own.cpu().numpy()[first_pass]
        for own in (field.unary.softmax(1)[:, 1], crf.log_odds.sigmoid())
    )

    table, edges = field.pairwise.flatten(1).cpu().numpy(), backdrop.copy()
    canvas, ends = ImageDraw.Draw(edges), field.edges.T.cpu().numpy()
    for pair, coupling in zip(ends, (table @ [1, -1, -1, 1]).tolist(), strict=True):
        if abs(coupling) > _FAINTEST_EDGE and first_pass[pair[0]]:
            line = quads[pair].mean(1).flatten().tolist()
            canvas.line(line, _shade(coupling > 0), 1 + (abs(coupling) > 1))

    quads = quads[first_pass]
    panels = {
        f"{len(quads)} candidates": _outlines(backdrop, quads),
        "Confidence before the CRF: red 0, green 1": _outlines(backdrop, quads, before),
        "Edges: green support, red repel": edges,
        "Confidence after the CRF": _outlines(backdrop, quads, after),
    }
    width, height = max(size[0], _NARROWEST), size[1]
    if contests is not None:
        rivals, height = (
            [own for contest in contests for own in contest],
            max(height, _LOWEST_TABLE),
        )
        quads = np.array([own.quad for own in rivals]) * scale
        before, after = np.reshape([(own.before[0], own.after[0]) for own in rivals], (-1, 2)).T
        panels |= {
            f"{len(rivals)} rival words, by their own cues": _outlines(backdrop, quads, before),
            "The same, after the word CRF": _outlines(backdrop, quads, after),
            "Closest contests, from own cues to the CRF": _table(contests, width, height),
        }
    panels["Words"] = scene.draw().resize(size)
    panels["Mask"] = Image.fromarray(scene.mask).convert("L").resize(size)
    return _sheet(panels, width + 4, height + _TITLE)


def _outlines(
    backdrop: Image.Image, quads: np.ndarray, sure: np.ndarray | None = None
) -> Image.Image:
    panel = backdrop.copy()
    canvas = ImageDraw.Draw(panel)
    for index in range(len(quads)) if sure is None else sure.argsort():
        colour = (80, 200, 255) if sure is None else _shade(sure[index])
        canvas.polygon(quads[index].flatten().tolist(), outline=colour)
    return panel


def _table(contests: Contests, width: int, height: int) -> Image.Image:
    """Each winner in black, over its best rival that reads otherwise."""
    rows = [("black", "Text", "A word", "Exact text", "From")]
    for winner, *beaten in contests:
        if other := next((own for own in beaten if own.text != winner.text), None):
            for colour, own in ("black", winner), ("firebrick", other):
                word, exact = map("{:.2f} to {:.2f}".format, own.before, own.after)
                rows.append((colour, own.text[:16], word, exact, own.origin))
    panel = Image.new("RGB", (width, height), "white")
    for index, (colour, *cells) in enumerate(rows[: height // _ROW]):
        for left, cell in zip((4, 150, 250, 350), cells, strict=True):
            ImageDraw.Draw(panel).text((left, index * _ROW), cell, colour, lettering(14))
    return panel


def _sheet(panels: dict[str, Image.Image], width: int, height: int) -> Image.Image:
    sheet = Image.new("RGB", (3 * width, len(panels) // 3 * height), "white")
    for index, (title, panel) in enumerate(panels.items()):
        left, top = index % 3 * width, index // 3 * height
        sheet.paste(panel, (left, top + _TITLE))
        ImageDraw.Draw(sheet).text(
            (left + 4, top + _TITLE // 2), title, "black", lettering(18), "lm"
        )
    return sheet


def _shade(chance: float) -> tuple[int, int, int]:
    """Red through yellow to green."""
    return round(255 * min(1, 2 - 2 * chance)), round(255 * min(1, 2 * chance)), 40
