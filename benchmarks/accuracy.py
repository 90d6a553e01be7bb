"""context_crf beside RapidOCR on each test, with its calibration and its masks of photographs."""

import argparse
import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import scenetext_torch
from scenetext_torch.data.augmentation import turned
from scenetext_torch.data.photographs import Photographs
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.data.truth import IGNORED, TEXT, Sample
from scenetext_torch.metrics import WordScore
from scenetext_torch.metrics.matching import pair_polygons


def loaded(photographs: Photographs, *, turn: bool = False) -> Iterator[Sample]:
    """Turning is by 25° to 90°, either way."""
    chance = random.Random(0)
    for item in photographs.items:
        angle = math.radians(chance.uniform(25, 90)) * chance.choice([-1, 1])
        yield turned(item.load(), angle) if turn else item.load()


def score(title: str, samples: Iterator[Sample], protocols: tuple[str, ...], find: Any) -> None:
    scores = [WordScore(protocol) for protocol in protocols]
    for sample in samples:
        words = find(sample)
        for each in scores:
            each.update(words, sample.truth.words)
    for each in scores:
        figures = " ".join(f"{float(value):.3f}" for value in each.compute().values())
        print(f"{title:44}{each.protocol:11}{figures}", flush=True)


def masks(model: Any, photographs: Photographs) -> None:
    hits = found = true = 0
    for sample in loaded(photographs):
        mask = model.predict(sample.image, masks=True)[0].mask & (sample.truth.mask != IGNORED)
        text = sample.truth.mask == TEXT
        hits, found, true = hits + (mask & text).sum(), found + mask.sum(), true + text.sum()
    print(f"whole photographs: IoU {hits / (found + true - hits):.3f}, recall {hits / true:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--checkpoint", default="context_crf")
    parser.add_argument("--peer", action="store_true", help="score RapidOCR instead")
    options = parser.parse_args()
    data, model = options.data, scenetext_torch.load(options.checkpoint)
    judged: list[tuple[float, bool]] = []

    def ours(sample: Sample) -> Any:
        words = model.predict(sample.image)[0].words
        owner, counted = pair_polygons(sample.truth.words, words, spelling=False)
        right = owner >= 0
        judged.extend((w.confidence, r) for w, r, c in zip(words, right, counted, strict=True) if c)
        return words

    def rival(*, tuned: bool) -> Any:
        from peer import Peer, bgr

        peer = Peer(tuned=tuned)
        return lambda sample: peer(bgr(sample.image))

    test = DATA_SETS["icdar2003"].test(data / "icdar2003")
    find = rival(tuned=True) if options.peer else ours
    score("ICDAR 2003 test", loaded(test), ("icdar2003", "deteval", "iou", "end_to_end"), find)
    confidence, right = np.array(judged).reshape(-1, 2).T
    score("ICDAR 2003 test, turned", loaded(test, turn=True), ("iou",), find)
    find = rival(tuned=False) if options.peer else ours
    for name in ("au_mstr", "born_digital", "icdar2015"):
        score(
            f"{name} validation",
            loaded(DATA_SETS[name].training(data / name).validation),
            ("iou",),
            find,
        )
    if options.peer:
        return
    for low, high in ((0, 0.7), (0.7, 0.85), (0.85, 0.95), (0.95, 1)):
        if (band := (confidence > low) & (confidence <= high)).any():
            mean, share = confidence[band].mean(), right[band].mean()
            print(f"confidence {low} to {high}: {band.sum()} words, {mean:.3f}, right {share:.3f}")
    unread = lambda sample: model.predict(sample.image, read=False)[0].words  # noqa: E731
    score("ICDAR 2003 test, read=False", loaded(test), ("icdar2003", "deteval", "iou"), unread)
    masks(model, DATA_SETS["icdar2013"].test(data / "icdar2013"))


if __name__ == "__main__":
    main()
