"""Draws what each stage of a detector made of one image."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.results import Scene
from scenetext_torch.results.drawing import lettering, source_picture

_PANEL = 720
_TITLE = 30
_FAINTEST_EDGE = 0.15


def explanation(scene: Scene, crf: CrfOutput) -> Image.Image:
    """Six panels. The scene must have its mask."""
    assert scene.mask is not None
    scale = _PANEL / max(scene.width, scene.height)
    size = max(1, round(scene.width * scale)), max(1, round(scene.height * scale))
    dim = ImageEnhance.Brightness(ImageOps.grayscale(source_picture(scene).resize(size)))
    backdrop = dim.enhance(0.5).convert("RGB")
    quads = crf.candidates.quads.cpu().numpy() * scale

    def boxes(sure: np.ndarray | None) -> Image.Image:
        panel = backdrop.copy()
        canvas = ImageDraw.Draw(panel)
        for index in range(len(quads)) if sure is None else sure.argsort():
            colour = (80, 200, 255) if sure is None else _shade(sure[index])
            canvas.polygon(quads[index].flatten().tolist(), outline=colour)
        return panel

    field = crf.potentials.field
    table = field.pairwise.flatten(1).cpu().numpy()
    edges = backdrop.copy()
    canvas, ends = ImageDraw.Draw(edges), quads.mean(1)[field.edges.T.cpu().numpy()]
    for line, coupling in zip(ends, (table @ [1, -1, -1, 1]).tolist(), strict=True):
        if abs(coupling) > _FAINTEST_EDGE:
            canvas.line(line.flatten().tolist(), _shade(coupling > 0), 1 + (abs(coupling) > 1))

    panels = {
        f"{len(quads)} candidates": boxes(None),
        "Confidence before the CRF: red 0, green 1": boxes(
            field.unary.softmax(1)[:, 1].cpu().numpy()
        ),
        "Edges: green support, red repel": edges,
        "Confidence after the CRF": boxes(crf.log_odds.sigmoid().cpu().numpy()),
        "Words": scene.draw().resize(size),
        "Mask": Image.fromarray(scene.mask).convert("L").resize(size),
    }
    width, height = max(size[0], 420) + 4, size[1] + _TITLE
    sheet = Image.new("RGB", (3 * width, 2 * height), "white")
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
