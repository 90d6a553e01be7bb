"""The CUDA tests, then the speed of prediction and evaluation. It draws its own scenes."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import torch
from host_share import timed
from torchvision.transforms.functional import to_pil_image

import scenetext_torch
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.data.truth import Sample
from scenetext_torch.metrics import WordScore

ROOT = Path(__file__).parents[1]
BATCH_SIZES = {"context_crf": (1, 16, 64), "swt_crf": (16,)}


def prediction(scenes: Sequence[Sample], device: str) -> None:
    images = [scene.image for scene in scenes]
    for name, sizes in BATCH_SIZES.items():
        model = scenetext_torch.load(name, device)
        for size in sizes:
            model.predict(images[: max(16, size)], batch_size=size)
            seconds, results = timed(partial(model.predict, images, batch_size=size))
            score = WordScore("iou")
            for scene, result in zip(scenes, results, strict=True):
                score.update(result.words, scene.truth.words)
            rate, f = len(images) / seconds, float(score.compute()["f"])
            print(f"{name:12}batch_size={size:<3}{rate:5.0f} a second, F {f:.3f}", flush=True)


def evaluation(scenes: Sequence[Sample], device: str, processes: int) -> None:
    """Each process gets every scene twice, as JPEG files."""
    with tempfile.TemporaryDirectory() as folder:
        for index, scene in enumerate(islice(cycle(scenes), 2 * processes * len(scenes))):
            to_pil_image(scene.image).save(f"{folder}/{index}.jpg", quality=92)
            rows = (
                ",".join([*map(str, word.quad.round(1).flat), "###" if word.ignored else word.text])
                for word in scene.truth.words
            )
            Path(folder, f"gt_{index}.txt").write_text("\n".join(rows), "utf-8")
        overrides = (
            f"data=folder data.root={folder} data.batch_size=16 run_dir={folder}/run "
            f"processes_per_device={processes} trainer.accelerator={device} "
            "trainer.enable_progress_bar=false"
        )
        call = [sys.executable, str(ROOT / "evaluate.py"), *overrides.split()]
        output = subprocess.run(call, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(f"evaluate.py, processes_per_device={processes}:", *re.findall("Scored.*", output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=128, help="of 640×480 pixels")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("there is no CUDA device")
    if not options.no_tests:
        tests = "-k", "not simulated_device", str(ROOT / "tests/devices/test_gpu.py")
        subprocess.run([sys.executable, "-m", "pytest", "-q", "-n", "6", *tests], check=True)
    scenes = list(RenderedScenes(Renderer(Style(480, 640)), "gpu", options.scenes))
    cores = len(os.sched_getaffinity(0))
    print(torch.cuda.get_device_name() if options.device == "cuda" else "No GPU", cores, "cores")
    prediction(scenes, options.device)
    for processes in sorted({1, min(4, cores), min(16, cores)}):
        evaluation(scenes, options.device, processes)


if __name__ == "__main__":
    main()
