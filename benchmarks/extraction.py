"""Extractors beside two thresholds, on the same word crops."""

import argparse
import copy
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
    """A model's three masks, the chosen one, and the three colours."""
    with torch.no_grad():
        cut = model.segment([crop.image])
        labels, odds = model.label(cut.features)
    masks = [cut.paint(text.float(), [crop.mask.shape])[0][0].numpy() > 0.5 for text in labels]
    return masks, int(odds.argmax()), cut.features.centres[:, 0].numpy()


def answers(crop: WordCrop, models: dict[str, Any]) -> dict[str, Answers]:
    rgb = crop.image.permute(1, 2, 0).numpy() / 255
    grey, window = rgb2gray(rgb), 2 * (len(rgb) // 2) + 1
    dark = grey <= threshold_otsu(grey)
    polarity = {"border": int(border(dark).mean() > 0.5)}
    local = [g < threshold_sauvola(g, window, r=0.5) for g in (grey, 1 - grey)]
    found = {"Otsu": Answers([dark, ~dark], polarity), "Sauvola": Answers(local, polarity)}
    for name, model in models.items():
        masks, chosen, colours = hypotheses(model, crop)
        furthest = np.linalg.norm(colours - np.median(border(rgb), 0), axis=1).argmax()
        choices = {"chosen": chosen, "border": int(furthest)}
        if (
            name == "superpixel_crf"
        ):  # Binarisation has no energy, so it borrows this model's choice.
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
    parser.add_argument("--validation", action="store_true", help="in place of holdout")
    parser.add_argument("checkpoints", nargs="*", help="further extractors")
    options = parser.parse_args()
    data_set, root = DATA_SETS["icdar2013"], options.data / "icdar2013"
    photographs = data_set.training(root).validation if options.validation else data_set.test(root)
    crops = [crop for item in photographs.items for crop in word_crops(item.load())]
    names = "superpixel_crf", "context_crf", *options.checkpoints
    models = {name: scenetext_torch.load(name) for name in names}
    shipped, neutral = models["superpixel_crf"], copy.deepcopy(models["superpixel_crf"])
    neutral.superpixel_potentials = type(shipped)(shipped.settings).superpixel_potentials
    models["neutral θ"] = neutral
    accuracy(crops, models)


if __name__ == "__main__":
    main()
