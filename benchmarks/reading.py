"""The reader beside RapidOCR's on true boxes, what its prior does, and its text confidence."""

import argparse
import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from rapidfuzz.distance import Levenshtein

import scenetext_torch
from scenetext_torch.data.photographs import Photographs
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.data.truth import Sample, Samples, TrueWord, Truth
from scenetext_torch.images import read_image
from scenetext_torch.metrics.matching import pair_polygons
from scenetext_torch.ops.boxes import box_iou
from scenetext_torch.ops.geometry import boxes_of
from scenetext_torch.reader.alphabet import EUROPEAN
from scenetext_torch.reader.language import LanguageModel
from scenetext_torch.results import Word
from scenetext_torch.settings import parse
from scenetext_torch.training.context.config import ContextConfig
from scenetext_torch.training.instantiation import instantiate
from scenetext_torch.training.reader.rendered import RenderedLines
from scenetext_torch.training.reader.validation import letters_and_digits, reads_as

CONFIGS = Path(__file__).parents[1] / "configs"


def readable(sample: Sample) -> list[TrueWord]:
    return [w for w in sample.truth.words if not w.ignored and letters_and_digits(w.text or "")]


def read(model: Any, samples: Samples, **options: Any) -> list[tuple[TrueWord, Word]]:
    pairs = []
    for sample in (samples[k] for k in range(len(samples))):
        true = readable(sample)
        (scene,) = model.predict([sample.image], boxes=[[w.quad for w in true]], **options)
        pairs += zip(true, scene.words, strict=True)
    return pairs


def share_right(pairs: Iterable[tuple[TrueWord, str]]) -> float:
    return float(
        np.mean([letters_and_digits(true.text) == letters_and_digits(text) for true, text in pairs])
    )


def peers_readings(samples: Samples) -> list[tuple[TrueWord, str]]:
    from peer import Peer, bgr

    peer, pairs = Peer(tuned=False), []
    for sample in (samples[k] for k in range(len(samples))):
        pairs += [(word, peer.read(bgr(sample.image), word.quad)) for word in readable(sample)]
    return pairs


def without_prior(model: Any) -> Any:
    bare = copy.deepcopy(model)
    bare.language = LanguageModel()
    return bare


def codes(data: Path, count: int = 2000) -> list[Sample]:
    """Serial numbers, plates and random strings, in fonts that no model is trained on."""
    config = yaml.safe_load((CONFIGS / "model/context_crf.yaml").read_text("utf-8"))["training"]
    config["scenes"] |= {
        "fonts": str(data / "held_out_fonts"),
        "backgrounds": str(data / "backgrounds"),
    }
    reader = config["reader"]
    reader |= {"rendered": dict.fromkeys(reader["rendered"], 0) | {"code": 1}, "turned_share": 0}
    parsed, rng = parse(ContextConfig, config, ""), Rng("codes")
    lines = RenderedLines(parsed.scenes, parsed.reader, EUROPEAN, stretch=1)
    samples = (lines.sample(rng) for _ in range(count))
    return [Sample("", read_image(own.crop.pixels), Truth((own.word,))) for own in samples]


def calibration(pairs: Sequence[tuple[TrueWord, Word]]) -> str:
    sure = [reads_as(word.text, true) for true, word in pairs if word.text_confidence > 0.95]
    return (
        f"{len(sure) / len(pairs):.2f} are over 0.95, and {np.mean(sure or 0):.3f} of those exact"
    )


def detected(model: Any, samples: Samples) -> list[tuple[TrueWord, Word]]:
    """A word that matches no true one is paired with an empty text."""
    pairs = []
    for sample in (samples[k] for k in range(len(samples))):
        truth = [replace(w, ignored=w.ignored or w.line) for w in sample.truth.words]
        words = model.predict(sample.image)[0].words
        owner, counted = pair_polygons(truth, words, spelling=False)
        rows = compress(zip(owner, words, strict=True), counted)
        pairs += [(truth[k] if k >= 0 else TrueWord(word.quad, ""), word) for k, word in rows]
    return pairs


def confusions(pairs: Sequence[tuple[TrueWord, Word]]) -> str:
    texts = [(true.text, word.text) for true, word in pairs]
    counts = Counter(
        (true[i : i + 1] * (kind != "insert"), own[j : j + 1] * (kind != "delete"))
        for true, own in texts
        if Levenshtein.distance(true, own) <= 2
        for kind, i, j in Levenshtein.editops(true, own)
    )
    return ", ".join(f"{a!r}→{b!r} {count}" for (a, b), count in counts.most_common(10))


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
    parser.add_argument("--peer", action="store_true", help="score RapidOCR's reader instead")
    parser.add_argument(
        "--test", action="store_true", help="also score the sets that are only reported"
    )
    options = parser.parse_args()
    data, model = options.data, scenetext_torch.load(options.checkpoint)
    mixture = yaml.safe_load((CONFIGS / "data/mixture.yaml").read_text("utf-8"))
    sets = instantiate(mixture | {"root": str(data)}, "data").reading_sets()
    sets["rendered codes"] = codes(data)
    if options.test:
        sets["icdar2003 test"] = test = DATA_SETS["icdar2003"].test(data / "icdar2003")
    for name, samples in sets.items():
        if options.peer:
            print(f"{name:18}{share_right(peers_readings(samples)):.3f}", flush=True)
            continue
        pairs, bare = read(model, samples), read(without_prior(model), samples)
        right, before = (share_right((true, w.text) for true, w in own) for own in (pairs, bare))
        print(
            f"{name:18}{right:.3f} of {len(pairs)}, {before:.3f} without the prior;",
            calibration(pairs),
            flush=True,
        )
    if options.peer:
        return
    for name in ("icdar2003", "icdar2015", "born_digital", "sroie"):
        print(f"{name:18}of detected words, {calibration(detected(model, sets[name]))}", flush=True)
    if options.test:
        listed = {true.text for true, _ in pairs}
        guided = share_right((true, w.text) for true, w in read(model, test, words=listed))
        exact = np.mean([reads_as(word.text, true) for true, word in pairs])
        print(f"test: {exact:.3f} exact, {guided:.3f} with its {len(listed)} words")
        print(confusions(pairs))
        character_boxes(model, DATA_SETS["icdar2013"].test(data / "icdar2013"))


if __name__ == "__main__":
    main()
