"""Times each interface beside its peer. Rivals take turns, on the same kernels."""

import argparse
import csv
import runpy
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import host_share
import inputs
import numpy as np
import propagation
import scaling
import torch
import wordfreq
from PIL import Image
from printed import f_over

import scenetext_torch
from scenetext_torch.data.photographs import Photograph
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.data.truth import word_crops
from scenetext_torch.images import find_images, read_image
from scenetext_torch.metrics.matching import MatchCounts, count_matches
from scenetext_torch.ops.resampling import resize
from scenetext_torch.training.callbacks import WAITING

ROOT = Path(__file__).parents[1]
SCENETEXT = [sys.executable, "-c", "import sys, scenetext_torch.cli as c; sys.exit(c.main())"]
TUNED, DEFAULTS = "RapidOCR, tuned", "RapidOCR, defaults"
TWO = f"{TUNED}, two processes"


def race(
    rivals: Mapping[str, Callable[[Any], Any]],
    turns: Iterable[Any],
    *,
    warm: Any = None,
    pause: float = 0.05,
) -> tuple[Counter[str], dict[str, list[Any]]]:
    """Each rival's seconds and results, over turns that all take one after another."""
    for run in rivals.values() if warm is not None else ():
        run(warm)
    seconds: Any = Counter()
    results = defaultdict(list)
    for turn in turns:
        for name, run in rivals.items():
            time.sleep(pause)  # The last rival's threads spin for a while after their work.
            start = time.perf_counter()
            results[name].append(run(turn))
            seconds[name] += time.perf_counter() - start
    return seconds, results


def show(
    name: str, seconds: Counter[str], count: int, peers: Sequence[str], note: str = ""
) -> None:
    ratios = "".join(f"  {seconds[p] / seconds[name]:.2f}× {p}" for p in peers if name not in peers)
    print(f"  {name:34}{1000 * seconds[name] / count:9.1f} ms  {note}{ratios}", flush=True)


def readers(names: Sequence[str]) -> dict[str, Callable[[Any], list[Any]]]:
    """Each maps lists of tensors and of the same BGR arrays to lists of words."""
    from peer import Peer

    model, swt = scenetext_torch.load(), scenetext_torch.load("swt_crf")
    reduced = scenetext_torch.load()
    reduced.reduced_precision = True

    def ours(model: Any, turn: Any, **options: Any) -> list[Any]:
        return [scene.words for scene in model.predict(turn[0], **options)]

    every = {
        DEFAULTS: partial(lambda peer, turn: list(map(peer, turn[1])), Peer(tuned=False)),
        TUNED: partial(lambda peer, turn: list(map(peer, turn[1])), Peer(tuned=True)),
        "context_crf": partial(ours, model),
        "context_crf, one at a time": partial(ours, model, batch_size=1),
        "the same, in reduced precision": partial(ours, reduced, batch_size=1),
        "context_crf, read=False": partial(ours, model, read=False),
        "context_crf, masks=True": partial(ours, model, masks=True),
        "swt_crf": partial(ours, swt),
    }
    return {name: run for name, run in every.items() if not names or name in names}


def both_forms(images: Iterable[Any]) -> tuple[list[torch.Tensor], list[np.ndarray]]:
    from peer import bgr

    tensors = list(map(read_image, images))
    return tensors, list(map(bgr, tensors))


def figures(protocol: str, truths: Iterable[Any], found: Iterable[Any]) -> dict[str, float]:
    return MatchCounts.total(map(partial(count_matches, protocol), truths, found)).metrics()


def accuracy(photographs: Sequence[Photograph], found: Sequence[Any]) -> str:
    truths = [item.words for item in photographs]
    return ", ".join(f"{p} {figures(p, truths, found)['f']:.3f}" for p in ("iou", "end_to_end"))


def decoded(photographs: Sequence[Photograph], data: Path) -> None:
    """predict on decoded test photographs, in lists of 16"""
    lists = [photographs[k : k + 16] for k in range(0, len(photographs), 16)]
    turns = (both_forms(item.load().image for item in part) for part in lists)
    seconds, results = race(readers([]), turns, warm=both_forms([photographs[0].path] * 2))
    for name, parts in results.items():
        note = accuracy(photographs, [words for part in parts for words in part])
        show(name, seconds, len(photographs), (TUNED, DEFAULTS), note)


def paused(photographs: Sequence[Photograph], data: Path) -> None:
    """predict on one photograph after a pause of 0.2 s, as from a camera"""
    turns = (both_forms([item.load().image]) for item in photographs)
    warm = both_forms([photographs[0].path])
    seconds = race(readers([TUNED, "context_crf"]), turns, warm=warm, pause=0.2)[0]
    for name in seconds:
        show(name, seconds, len(photographs), [TUNED])


def host(photographs: Sequence[Photograph], data: Path) -> None:
    """the work on a photograph that no GPU could take, on one thread"""
    model, images = scenetext_torch.load(), [item.load().image for item in photographs]
    for name, seconds in host_share.stages(model, images).items():
        print(f"  {name:34}{1000 * seconds / len(images):9.1f} ms", flush=True)


def sizes(photographs: Sequence[Photograph], data: Path) -> None:
    """predict on one picture of an unusual size"""
    backdrop = Image.open(find_images(data / "backgrounds")[0])
    receipt = DATA_SETS["sroie"].training(data / "receipts").validation[0]
    cases = {
        "receipt": ((receipt.image, receipt.truth.words), 3),
        "screenshot": (inputs.screenshot(), 3),
        "12 megapixels": (inputs.photograph(backdrop, 4000, 3000), 2),
        "dense page": (inputs.page(), 1),
        "200-pixel thumbnail": (inputs.thumbnail(backdrop), 5),
    }
    rivals = readers([DEFAULTS, "context_crf"])
    for title, ((image, truth), count) in cases.items():
        turn = both_forms([image])
        seconds, results = race(rivals, [turn] * count, warm=turn)
        print(f" {title}, {len((true := text(truth)).split())} words")
        for name, (found, *_) in results.items():
            f = f_over([(true, text(*found))], str.split)
            show(name, seconds, count, [DEFAULTS], f"F over words in any order and case {f:.2f}")


def text(words: Iterable[Any]) -> str:
    return " ".join(word.text or "" for word in words).upper()


def process(*call: Any) -> Callable[[Any], Any]:
    return lambda _: subprocess.run(list(map(str, call)), check=True, capture_output=True)


def commands(photographs: Sequence[Photograph], data: Path) -> None:
    """whole processes"""
    with tempfile.TemporaryDirectory() as folder:
        for index, item in enumerate(photographs):
            Path(folder, f"{index}.jpg").symlink_to(item.path.resolve())
        rivals = {
            TUNED: process(sys.executable, ROOT / "benchmarks/peer.py", folder),
            TWO: process(sys.executable, ROOT / "benchmarks/peer.py", folder, 2),
            f"detect, {len(photographs)} photographs": process(*SCENETEXT, "detect", folder),
        }
        seconds = race(rivals, [0])[0]
    for name in rivals:
        show(name, seconds, 1, [TUNED, TWO])
    rivals = {
        "import torch": process(sys.executable, "-c", "import torch"),
        "detect, one photograph": process(*SCENETEXT, "detect", photographs[0].path),
        "--help": process(*SCENETEXT, "--help"),
    }
    seconds = race(rivals, range(3), warm=0)[0]
    for name in rivals:
        show(name, seconds, 3, [])


def beliefs(photographs: Sequence[Photograph], data: Path) -> None:
    """belief propagation: 20 iterations, 20,000 nodes and 60,000 edges"""
    for labels, gradient in product((2, 8), (False, True)):
        graph, turns = propagation.random_graph(20_000, labels), 200 // labels**2
        name = f"{labels} labels, {'with gradient' if gradient else 'forward'}"
        runs = {
            "PGMax": propagation.pgmax(graph, gradient=gradient),
            name: propagation.ours(graph, gradient=gradient),
        }
        rivals = {name: partial(lambda run, _: run(), run) for name, run in runs.items()}
        seconds, results = race(rivals, range(turns), warm=0)
        theirs, own = (values[0] for values in results.values())
        for name in rivals:
            show(name, seconds, turns, ["PGMax"], f"differ by {np.abs(theirs - own).max():.0e}")


def gradients(photographs: Sequence[Photograph], data: Path) -> None:
    """frozen models as losses: forward and backward"""
    samples = [photograph.load() for photograph in photographs[:16]]
    pictures = torch.stack([resize(sample.image, 480, 640) for sample in samples[:4]]) / 255
    quads = [
        [word.quad * (640, 480) / sample.image.shape[:0:-1] for word in sample.truth.words]
        for sample in samples[:4]
    ]
    example = runpy.run_path(str(Path(__file__).parents[1] / "docs/examples/deblur.py"))
    crops, _, boxes, _ = example["words"]("speed", 16)
    context, swt = (
        scenetext_torch.load(n).requires_grad_(False) for n in ("context_crf", "swt_crf")
    )
    for title, batch, places in (("16 crops", crops, boxes), ("4 photographs", pictures, quads)):
        texts = [["Exit"] * len(own) for own in places]
        losses = {
            "reading_loss": partial(context.reading_loss, quads=places, texts=texts),
            "context_crf": lambda pixels: context(pixels).words.logits,
            "swt_crf": lambda pixels: swt(pixels).words.logits,
        }
        rivals = {
            f"{title}, {name}": partial(lambda loss, pixels: loss(pixels).sum().backward(), loss)
            for name, loss in losses.items()
        }
        seconds, _ = race(rivals, [batch.requires_grad_()] * 5, warm=batch)
        for name in rivals:
            show(name, seconds, 5, [], f"{sum(map(len, places))} words")


def others(photographs: Sequence[Photograph], data: Path) -> None:
    """work that has no peer"""
    holdout = DATA_SETS["icdar2013"].test(data / "icdar2013")
    crops = [crop.image for item in holdout.items for crop in word_crops(item.load())]
    models = {
        f"extract, {n}": scenetext_torch.load(n).extract for n in ("context_crf", "superpixel_crf")
    }
    seconds = race(models, [crops], warm=crops[:2])[0]
    for name in models:
        show(name, seconds, len(crops), [], "for each holdout crop")
    model, images = scenetext_torch.load(), [item.load().image for item in photographs]
    words = [word.text for item in photographs for word in item.words if word.text]
    boxes = [[word.quad for word in item.words] for item in photographs]
    options = {
        "predict": {},
        "with the true boxes": {"boxes": boxes},
        f"with a list of {len(words)} words": {"words": words},
        "with a list of 50,000 words": {"words": wordfreq.top_n_list("en", 50_000)},
    }
    rivals = {name: partial(model.predict, **own) for name, own in options.items()}
    seconds = race(rivals, [images])[0]
    for name in rivals:
        show(name, seconds, len(images), [], "for each photograph")
    with tempfile.TemporaryDirectory() as out:
        python, test = sys.executable, data / "icdar2003/SceneTrialTest"
        score = *SCENETEXT, "score", "--truth", test, "--found", f"{out}/b/submission/end_to_end"
        evaluate = python, ROOT / "evaluate.py", "trainer.accelerator=cpu"
        real = *evaluate, "data=icdar2003", f"data_root={data}"
        rivals = {
            "train.py": process(python, ROOT / "train.py", f"run_dir={out}/t"),
            "evaluate.py, 2 images": process(*evaluate, "data.test_scenes=2", f"run_dir={out}/a"),
            "evaluate.py, 249 photographs": process(*real, f"run_dir={out}/b"),
            "in two processes": process(*real, "processes_per_device=2", f"run_dir={out}/c"),
            "score, 249 photographs": process(*score),
        }
        seconds = race(rivals, [0])[0]
    for name in rivals:
        show(name, seconds, 1, [])


def waiting(photographs: Sequence[Photograph], data: Path) -> None:
    """the share of training's time that lies between its steps"""
    short = "model.training.epochs=1 model.training.steps_per_epoch=30"
    steps = (
        "network.steps=40 reader.steps=40 fixed_network_epochs=0 network.compile=false "
        "reader.compile=false reader.language_samples=0 words.images=0 strokes.steps=0"
    ).split()
    phases = " ".join(f"model.training.{setting}" for setting in steps)
    runs = {
        "swt_crf": "model.training.epochs=2",
        "superpixel_crf": "model=superpixel_crf model.training.epochs=2",
        "fine-tuning": f"model=context_crf init=context_crf data=icdar2013 {short}",
        "context_crf": f"experiment=context_crf {phases} {short}",
    }
    for name, overrides in runs.items():
        with tempfile.TemporaryDirectory() as out:
            call = *overrides.split(), f"data_root={data}", f"run_dir={out}"
            process(sys.executable, ROOT / "train.py", *call)(None)
            for log in sorted(Path(out).glob("*logs/*/metrics.csv")):
                rows = csv.DictReader(log.read_text().splitlines())
                *_, share = filter(None, (row[WAITING] for row in rows))
                print(f"  {name + ', ' + log.parts[-3]:34}{float(share):9.1%}", flush=True)


def tenfold(photographs: Sequence[Photograph], data: Path) -> None:
    """ten times the work: time, and the peak of memory over that at the start"""
    for name in scaling.WORK:
        small, large = (scaling.measure(name, times, data) for times in (1, 10))
        costs = zip(small, large, ("ms", "MB"), strict=True)
        columns = (f"{a:8.0f} →{b:6.0f} {unit} {b / max(a, 1):5.1f}×" for a, b, unit in costs)
        print(f"  {name:34}{''.join(columns)}", flush=True)


def main() -> None:
    every = decoded, paused, host, sizes, commands, beliefs, gradients, tenfold, others, waiting
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--every", type=int, default=1, help="take every Nth test photograph")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    photographs = DATA_SETS["icdar2003"].test(options.data / "icdar2003").items[:: options.every]
    print(f"{len(photographs)} photographs, {torch.get_num_threads()} threads")
    for name in options.only:
        print(parts[name].__doc__)
        parts[name](photographs, options.data)


if __name__ == "__main__":
    main()
