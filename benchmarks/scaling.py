"""Work that can be made ten times as large, for `speed.py`. Each size runs in its own process."""

import ctypes
import multiprocessing
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import propagation
import torch
from footprint import memory
from PIL import Image

import scenetext_torch
from scenetext_torch.context.scan import scan_views
from scenetext_torch.context.text_kernels import TextKernels
from scenetext_torch.images import find_images, read_image

Work = Callable[[], Any]
_MMAP_THRESHOLD = -3


def pixels(times: int, backdrop: Image.Image) -> Work:
    width, height = (round(side * times**0.5) for side in (1600, 1250))
    image = read_image(inputs.photograph(backdrop, width, height)[0])
    return partial(scenetext_torch.load().predict, image)


def candidates(times: int, backdrop: Image.Image) -> Work:
    """The graph, potentials and inference of a page's candidates, and of ten pages in a row."""
    model, image = scenetext_torch.load(), read_image(inputs.page()[0])
    with model.predicting():
        scan = scan_views(model.network, model.settings.scales, [model.prepare(image)])
        one = model.propose(scan).after_nms(model.settings.nms_iou).candidates
        kernels, step = TextKernels.of(scan.views, scan.maps), torch.tensor([image.shape[2], 0])
        views = len(kernels.logits)
        row = [
            replace(one, centre=one.centre + k * step, view=one.view + k * views)
            for k in range(times)
        ]
        maps = [replace(kernels, origin=kernels.origin + k * step) for k in range(times)]
        return partial(torch.no_grad()(model.infer), one.join(row), TextKernels.join(maps), 1)


def edges(times: int, backdrop: Image.Image, *, gradient: bool) -> Work:
    return propagation.ours(propagation.random_graph(20_000 * times), gradient=gradient)


def images(times: int, backdrop: Image.Image) -> Work:
    image = read_image(inputs.thumbnail(backdrop)[0])
    return partial(scenetext_torch.load().predict, [image] * 16 * times)


WORK: dict[str, Callable[[int, Image.Image], Work]] = {
    "pixels, from 2 million": pixels,
    "candidates, from a page's": candidates,
    "edges, from 60,000": partial(edges, gradient=False),
    "the same, with the gradient": partial(edges, gradient=True),
    "images, from 16 thumbnails": images,
}


def measure(name: str, times: int, data: Path) -> list[float]:
    """Milliseconds and megabytes."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as child:
        return [child.submit(cost, name, times, data).result() for cost in (_time, _memory)]


def _warm(name: str, times: int, data: Path) -> Work:
    work = WORK[name](times, Image.open(find_images(data / "backgrounds")[0]))
    work()
    return work


def _time(name: str, times: int, data: Path) -> float:
    return 1000 * min(timeit.repeat(_warm(name, times, data), number=1, repeat=3))


def _memory(name: str, times: int, data: Path) -> float:
    """What is in use at the peak. glibc is told to keep no freed block, which would blur that."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, 16384)
    work = _warm(name, times, data)
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before = memory("VmRSS")
    work()
    return memory("VmHWM") - before
