"""Time and peak memory on large and awkward inputs. Each runs alone, under caps on both."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from footprint import memory
from inputs import page, photograph, texture, thumbnail
from PIL import Image

import scenetext_torch
from scenetext_torch.images import find_images

SECONDS, BYTES = 300, 6 * 2**30
"""The cap on memory counts all that is mapped, which is more than what is used."""


def peak() -> str:
    return f"{memory('VmHWM') / 1024:.2f} GB"


def measure(title: str, name: str, paths: list[Path]) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    model, words = scenetext_torch.load(name), 0
    model.predict(Image.new("RGB", (64, 64)))
    start = time.perf_counter()
    for count, scene in enumerate(model.stream(paths, masks=len(paths) == 1), 1):
        words += len(scene.words)
        if count == 200:
            print(f"{title:30}{name:13}{peak()} after 200", flush=True)
    outcome = scene.error.rpartition(": ")[2] if scene.error else f"{words} words"
    print(f"{title:30}{name:13}{peak()}{time.perf_counter() - start:8.2f} s  {outcome}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--only", default="", help="the cases whose titles hold this")
    options = parser.parse_args()
    backdrop = Image.open(find_images(options.data / "backgrounds")[0])
    cases: dict[str, Callable[[], Any]] = {
        "dense page": page,
        "noise, 1 MP": lambda: (texture("noise", 1152, 864), []),
        "noise, 10 MP": lambda: (texture("noise", 3648, 2736), []),
        "bars, 1 MP": lambda: (texture("bars", 1152, 864), []),
        "bars, 10 MP": lambda: (texture("bars", 3648, 2736), []),
        "photograph, 5 MP": lambda: photograph(backdrop, 2580, 1936),
        "photograph, 50 MP": lambda: photograph(backdrop, 8160, 6120),
        "photograph, 200 MP": lambda: photograph(backdrop, 16320, 12240),
        "past the limit": lambda: (Image.new("L", (15000, 15000)), []),
        "2,000 thumbnails": lambda: thumbnail(backdrop),
    }
    with tempfile.TemporaryDirectory() as folder:
        for title, make in cases.items():
            if options.only not in title:
                continue
            image, words = make()
            image.save(path := Path(folder, "case.jpg"), quality=92)
            del image
            paths = [path] * (2000 if "2,000" in title else 1)
            for name in ("context_crf", "swt_crf"):
                arguments = f"{title} ({len(words)} words)", name, paths
                child = multiprocessing.get_context("spawn").Process(target=measure, args=arguments)
                child.start()
                child.join(SECONDS)
                child.kill()
                if child.exitcode != 0:
                    print(f"{title:30}{name:13}passed a cap")


if __name__ == "__main__":
    main()
