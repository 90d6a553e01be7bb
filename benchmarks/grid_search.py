"""Gradient descent against a grid search, for swt_crf's weights on the same cached candidates.

Both start from the neutral weights and use the first round's candidates. The grid tries four
values each of five weights, refits τ at each point, and keeps the best F on the training
photographs. Both then have all thresholds refitted, and are scored on the other photographs.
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
from scenetext_torch.crf import Schedule
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.detection.assembly import assemble
from scenetext_torch.metrics import WordScore
from scenetext_torch.models.detector import Request
from scenetext_torch.models.swt_crf import SwtCrf, SwtSettings
from scenetext_torch.training.evaluation import words_of
from scenetext_torch.training.graphs import LabelledGraphs
from scenetext_torch.training.swt_task import Example, graph_losses
from scenetext_torch.training.thresholds import fit_characterness, fit_decisions

GRID = {
    "unary_weight": (1, 2, 4, 8),
    "pairwise_weight": (0.25, 0.5, 1, 2),
    "similarity_sharpness": (0.5, 1, 2, 4),
    "repulsion_sharpness": (0.5, 1, 2, 4),
    "confidence_midpoint": (0.45, 0.55, 0.65, 0.75),
}


class Cached:
    def __init__(self, model: SwtCrf, samples: Any) -> None:
        self.examples = [Example.of(model, model.prepare(s.image), s.truth) for s in samples]
        self.graphs = LabelledGraphs.join([example.first for example in self.examples])

    @torch.no_grad()
    def f(self, model: SwtCrf, *, refit: bool = False) -> float:
        verdict = model.judge(self.graphs.candidates, self.graphs.images, self.graphs.pairs)
        if refit:
            fit_characterness(model, verdict, self.graphs)
        found = assemble(model.drafts(verdict, Request()), [e.size for e in self.examples])
        score = WordScore("icdar2003")
        for lines, example in zip(found, self.examples, strict=True):
            score.update(words_of(lines), example.truth.words)
        return float(score.compute()["f"])


def neutral() -> SwtCrf:
    model = SwtCrf(SwtSettings(rounds=1))
    model.recogniser = scenetext_torch.load("swt_crf").recogniser
    return model


def descend(model: SwtCrf, training: Cached) -> None:
    config = Path(__file__).parents[1] / "configs/model/swt_crf.yaml"
    recipe = yaml.safe_load(config.read_text("utf-8"))["training"]
    graphs, size, order = (
        [e.first for e in training.examples],
        recipe["batch_size"],
        random.Random(0),
    )
    optimizer = torch.optim.Adam(model.parameters(), recipe["learning_rate"])
    steps = recipe["epochs"] * math.ceil(len(graphs) / size)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(recipe["epochs"]):
        order.shuffle(graphs)
        for start in range(0, len(graphs), size):
            batch = LabelledGraphs.join(graphs[start : start + size])
            losses = graph_losses(model, batch, recipe, Schedule(**recipe["propagation"]))
            optimizer.zero_grad()
            (losses * batch.image_weights).mean().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), recipe["gradient_clip"])
            optimizer.step()
            schedule.step()


def search(model: SwtCrf, training: Cached) -> None:
    def f_at(point: tuple[float, ...]) -> float:
        for name, value in zip(GRID, point, strict=True):
            model.potentials.log_weights[name].data.fill_(math.log(value))
        return training.f(model, refit=True)

    fit_decisions(model, training.graphs)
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
        fit_decisions(model, cached["training"].graphs)
        seconds = time.process_time() - start
        figures = ", ".join(f"{part} F {cached[part].f(model):.3f}" for part in cached)
        weights = {key.split()[0]: round(value, 2) for key, value in model.named_weights().items()}
        print(f"{name}: {seconds:.1f} s of processor time, {figures}\n  {weights}", flush=True)


if __name__ == "__main__":
    main()
