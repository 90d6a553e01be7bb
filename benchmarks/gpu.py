"""The CUDA tests, then prediction's speed on a GPU. It draws its own scenes, and needs no data."""

import argparse
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import torch

import scenetext_torch
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.metrics import WordScore

TESTS = Path(__file__).parents[1] / "tests/devices/test_gpu.py"
CASES = (
    ("context_crf", "cuda", 1),
    ("context_crf", "cuda", 16),
    ("context_crf", "cuda", 64),
    ("context_crf", "cpu", 4),
    ("swt_crf", "cuda", 16),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=128, help="of 640×480 pixels")
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("there is no CUDA device")
    if not options.no_tests:
        call = ["-m", "pytest", "-q", "-n", "6", "-k", "not simulated_device", str(TESTS)]
        subprocess.run([sys.executable, *call], check=True)
    scenes = list(RenderedScenes(Renderer(Style(480, 640)), "gpu", options.scenes))
    images = [scene.image for scene in scenes]
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} threads")
    for name, device, size in CASES:
        model, score = scenetext_torch.load(name, device), WordScore("iou")
        model.predict(images[: max(16, size)], batch_size=size)
        start = perf_counter()
        results = model.predict(images, batch_size=size)
        rate = len(images) / (perf_counter() - start)
        for scene, result in zip(scenes, results, strict=True):
            score.update(result.words, scene.truth.words)
        f = float(score.compute()["f"])
        print(f"{name:12}{device:5}batch_size={size:<3}{rate:5.0f} a second, F {f:.3f}", flush=True)


if __name__ == "__main__":
    main()
