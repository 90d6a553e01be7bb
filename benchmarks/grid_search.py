"""Gradient descent against a grid search, for swt_crf's weights on the same cached candidates.

Both start from the neutral weights, with the paper's unary and the first round's candidates. The
grid tries three values each of five weights, and keeps the best F on the training photographs.
Both then have their decisions refitted, and are scored on the other photographs.
"""

import argparse
import itertools
import math
import random
import time
from pathlib import Path
from typing import Any

import torch
import yaml

import scenetext_torch
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.detection.assembly import assemble
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.metrics import WordScore
from scenetext_torch.results.scene import words_of
from scenetext_torch.settings import parse
from scenetext_torch.swt.model import SwtCrf, SwtSettings
from scenetext_torch.training.optimization import linear_decay
from scenetext_torch.training.swt.config import SwtConfig
from scenetext_torch.training.swt.data import ImageGraphs
from scenetext_torch.training.swt.decisions import fit_decisions
from scenetext_torch.training.swt.graphs import LabelledGraphs

_FILE = Path(__file__).parents[1] / "configs/model/swt_crf.yaml"
CONFIG = parse(SwtConfig, yaml.safe_load(_FILE.read_text("utf-8"))["training"], "training")
GRID = {
    "unary_weight": (2, 4, 8),
    "pairwise_weight": (0.25, 0.5, 1),
    "similarity_sharpness": (0.5, 1, 2),
    "repulsion_sharpness": (0.5, 1, 2),
    "confidence_midpoint": (0.55, 0.65, 0.75),
}


class Cached:
    def __init__(self, model: SwtCrf, samples: Any) -> None:
        self.examples = [ImageGraphs.of(model, model.prepare(s.image), s.truth) for s in samples]
        self.graphs = LabelledGraphs.join([example.first for example in self.examples])

    @torch.no_grad()
    def f(self, model: SwtCrf) -> float:
        crf = model.infer(self.graphs.candidates, self.graphs.images, self.graphs.pairs)
        found = assemble(
            model.find_words(crf, (), DetectOptions()),
            [e.size for e in self.examples],
            model.settings.margin,
        )
        score = WordScore("icdar2003")
        for lines, example in zip(found, self.examples, strict=True):
            score.update(words_of(lines), example.truth.words)
        return float(score.compute()["f"])


def neutral() -> SwtCrf:
    model = SwtCrf(SwtSettings(rounds=1, unary_units=0))
    model.recogniser = scenetext_torch.load("swt_crf").recogniser
    return model


def descend(model: SwtCrf, training: Cached) -> None:
    graphs, size, order = [e.first for e in training.examples], CONFIG.batch_size, random.Random(0)
    optimizer = torch.optim.Adam(model.parameters(), CONFIG.learning_rate)
    schedule = linear_decay(optimizer, CONFIG.epochs * math.ceil(len(graphs) / size))
    for _ in range(CONFIG.epochs):
        order.shuffle(graphs)
        for start in range(0, len(graphs), size):
            batch = LabelledGraphs.join(graphs[start : start + size])
            field = model.potentials(batch.candidates, batch.pairs, batch.images).field
            optimizer.zero_grad()
            (CONFIG.crf_loss(field, batch.matches.label) * batch.image_weights).mean().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), CONFIG.gradient_clip)
            optimizer.step()
            schedule.step()


def search(model: SwtCrf, training: Cached) -> None:
    def f_at(point: tuple[float, ...]) -> float:
        for name, value in zip(GRID, point, strict=True):
            model.potentials.log_weights[name].data.fill_(math.log(value))
        return training.f(model)

    fit_decisions(model, training.examples, CONFIG.decisions, "icdar2003")
    f_at(max(itertools.product(*GRID.values()), key=f_at))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    root, data_set = parser.parse_args().data / "icdar2003", DATA_SETS["icdar2003"]
    split, model = data_set.training(root), neutral()
    parts = {
        "training": split.training,
        "validation": split.validation,
        "test": data_set.test(root),
    }
    cached = {name: Cached(model, samples) for name, samples in parts.items()}
    for name, fit in (("gradient descent", descend), ("grid search", search)):
        model, start = neutral(), time.process_time()
        fit(model, cached["training"])
        fit_decisions(model, cached["training"].examples, CONFIG.decisions, "icdar2003")
        seconds = time.process_time() - start
        figures = ", ".join(f"{part} F {cached[part].f(model):.3f}" for part in cached)
        weights = {key.split()[0]: round(value, 2) for key, value in model.named_weights().items()}
        print(f"{name}: {seconds:.1f} s of processor time, {figures}\n  {weights}", flush=True)


if __name__ == "__main__":
    main()
