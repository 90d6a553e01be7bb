"""Draws the pictures in docs/, from rendered scenes."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from skimage.segmentation import mark_boundaries

import scenetext_torch
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.data.truth import word_crops

OUT = Path(__file__).parents[1] / "docs" / "pictures"


def detections() -> Image.Image:
    scenes = RenderedScenes(Renderer(Style(360, 440, 26, 70, blocks=6, turned=0.4)), "docs", 20)
    fullest = sorted((scenes[k] for k in range(20)), key=lambda s: -np.count_nonzero(s.truth.mask))
    found = scenetext_torch.load("context_crf").predict([sample.image for sample in fullest[:2]])
    return Image.fromarray(np.hstack([scene.draw() for scene in found]))


@torch.no_grad()
def extraction_stages() -> Image.Image:
    scenes = RenderedScenes(Renderer(Style(smallest=60)), "docs", 12)
    crops = (crop.image for k in range(12) for crop in word_crops(scenes[k]))
    crop = min(crops, key=lambda c: abs(c.shape[1] - 60) + abs(c.shape[2] - 200))
    model = scenetext_torch.load("superpixel_crf")
    cut, size = model.segment([crop]), crop.shape[1:]

    def large(values: torch.Tensor) -> np.ndarray:
        return values.reshape(*size, -1).numpy().repeat(2, 0).repeat(2, 1)

    rgb = large(cut.pictures.pixels)
    panels = {
        "crop": rgb,
        "colour edges": large(cut.strength / cut.strength.max()),
        "superpixels": mark_boundaries(
            rgb, large(cut.superpixels.regions.region)[..., 0], mode="inner"
        ),
        "stroke width": large(cut.maps[:, 0]),
        "context": large(cut.maps[:, 1]),
        "mask": large(torch.from_numpy(model.extract(crop)[0])),
    }
    height, width = rgb.shape[0] + 22, rgb.shape[1] + 6
    sheet = Image.new("RGB", (2 * width, 3 * height), "white")
    for index, (name, panel) in enumerate(panels.items()):
        left, top = index % 2 * width, index // 2 * height
        pixels = np.broadcast_to(panel.clip(0, 1) * 255, rgb.shape).astype(np.uint8)
        sheet.paste(Image.fromarray(pixels), (left, top + 20))
        ImageDraw.Draw(sheet).text((left + 2, top + 2), name, "black", font_size=14)
    return sheet


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    detections().save(OUT / "detections.jpg", quality=88)
    extraction_stages().save(OUT / "extraction_stages.png")
