"""The reader: words in their true boxes, its confusions, and the boxes of its characters."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

import scenetext_torch
from scenetext_torch.data.photographs import Photographs
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.ops.boxes import box_iou
from scenetext_torch.ops.geometry import boxes_of


def spelling(model: Any, photographs: Photographs) -> None:
    listed = {word.text for item in photographs.items for word in item.words if word.text}
    quads = [[word.quad for word in item.words] for item in photographs.items]
    for title, words in (("no word list", None), (f"a list of all {len(listed)} words", listed)):
        images = (item.load().image for item in photographs.items)
        pairs = [
            (true.text, read.text)
            for item, scene in zip(
                photographs.items, model.stream(images, boxes=quads, words=words), strict=True
            )
            for true, read in zip(item.words, scene.words, strict=True)
            if true.text
        ]
        exact, folded = np.mean([(a == b, a.lower() == b.lower()) for a, b in pairs], 0)
        print(f"true boxes, {title}: {folded:.3f} of {len(pairs)} right, {exact:.3f} with case")
        if words is None:
            confusions = Counter(
                (
                    true[i] * (kind != "insert") if i < len(true) else "",
                    "" if kind == "delete" else read[j],
                )
                for true, read in pairs
                if Levenshtein.distance(true, read) <= 2
                for kind, i, j in Levenshtein.editops(true, read)
            )
            print(", ".join(f"{a!r}→{b!r} {count}" for (a, b), count in confusions.most_common(10)))


def character_boxes(model: Any, photographs: Photographs) -> None:
    best = []
    for sample in (item.load() for item in photographs.items):
        true = [w.characters for w in sample.truth.words if w.characters is not None]
        found = [c.box for w in model.predict(sample.image)[0].words for c in w.characters]
        if true:
            pairs = box_iou(boxes_of(np.concatenate(true)), np.reshape(found, (-1, 4)))
            best += pairs.max(1, initial=0).tolist()
    print(f"true characters boxed at IoU 0.5: {np.mean(np.array(best) > 0.5):.3f} of {len(best)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--checkpoint", default="context_crf")
    options = parser.parse_args()
    model = scenetext_torch.load(options.checkpoint)
    spelling(model, DATA_SETS["icdar2003"].test(options.data / "icdar2003"))
    character_boxes(model, DATA_SETS["icdar2013"].test(options.data / "icdar2013"))


if __name__ == "__main__":
    main()
