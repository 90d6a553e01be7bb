"""Cho et al.'s three rows beside two thresholds, on the same word crops."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from skimage.color import rgb2gray
from skimage.filters import threshold_local, threshold_otsu, threshold_sauvola

import scenetext_torch
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.data.truth import WordCrop, word_crops
from scenetext_torch.metrics.scores import pixel_metrics


class Answers(NamedTuple):
    """A method's masks of one crop, and which of them each rule chooses."""

    masks: list[np.ndarray]
    choices: dict[str, int]


def border(picture: np.ndarray) -> np.ndarray:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def hypotheses(model: Any, crop: WordCrop) -> tuple[list[np.ndarray], int, np.ndarray]:
    """A model's three masks, the one of least energy, and the three colours."""
    with torch.no_grad():
        cut = model.segment([crop.image])
        labels, energies = model.label(cut.features)
    masks = [cut.paint(text.float(), [crop.mask.shape])[0][0].numpy() > 0.5 for text in labels]
    return masks, int(energies.argmin()), cut.features.centres[:, 0].numpy()


def answers(crop: WordCrop, models: dict[str, Any]) -> dict[str, Answers]:
    rgb = crop.image.permute(1, 2, 0).numpy() / 255
    grey, window = rgb2gray(rgb), 2 * (len(rgb) // 2) + 1
    dark = grey <= threshold_otsu(grey)
    polarity = {"border": int(border(dark).mean() > 0.5)}
    local = [g < threshold_sauvola(g, window, r=0.5) for g in (grey, 1 - grey)]
    found = {"Otsu": Answers([dark, ~dark], polarity), "Sauvola": Answers(local, polarity)}
    for name, model in models.items():
        masks, least, colours = hypotheses(model, crop)
        furthest = np.linalg.norm(colours - np.median(border(rgb), 0), axis=1).argmax()
        choices = {"least energy": least, "border": int(furthest)}
        if name == "Color-CRF":  # Binarisation has no energy, so it borrows this model's choice.
            maps = [np.linalg.norm(rgb - colour, axis=2) for colour in colours]
            near = [d < (threshold_local(d, window, "mean") + threshold_otsu(d)) / 2 for d in maps]
            found["Adaptive binarisation"] = Answers(near, choices)
        found[name] = Answers(masks, choices)
    return found


def accuracy(crops: list[WordCrop], models: dict[str, Any]) -> None:
    figures: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for crop in crops:
        for name, (masks, choices) in answers(crop, models).items():
            each = [list(pixel_metrics(mask, crop.mask).values()) for mask in masks]
            for rule, choice in choices.items():
                figures[name][rule].append(each[choice])
            figures[name]["oracle"].append(max(each, key=lambda row: row[2]))
    print(f"{len(crops)} crops: precision, recall and F")
    for name, rules in figures.items():
        print(f"{name:22}", *(f"{rule} {np.mean(v, 0).round(3)}" for rule, v in rules.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--colour", help="the checkpoint of experiment=superpixel_colour")
    options = parser.parse_args()
    photographs = DATA_SETS["icdar2013"].test(options.data / "icdar2013").items
    crops = [crop for item in photographs for crop in word_crops(item.load())]
    names = {
        "Color-CRF": options.colour,
        "Full-CRF": "superpixel_crf",
        "context_crf": "context_crf",
    }
    models = {row: scenetext_torch.load(name) for row, name in names.items() if name}
    accuracy(crops, models)


if __name__ == "__main__":
    main()
