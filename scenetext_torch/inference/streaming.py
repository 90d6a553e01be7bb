"""Keeps the processor busy: images are decoded ahead, and batches run side by side."""

import ctypes
import itertools
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import chain, islice
from typing import NamedTuple

import torch
from torch import Tensor

from scenetext_torch.errors import InputError
from scenetext_torch.images import ImageLike, image_size, read_image
from scenetext_torch.ops.batching import batches
from scenetext_torch.ops.threads import LANES, Workers, lanes, limit_threads

_HELD_PIXELS = 60e6
"""Of all images that are decoded at one time, unless a single one has more."""
_TRIM_EVERY = 50
_finished = itertools.count(1)


class ImageJob[Ready](NamedTuple):
    path: str | None
    source: str | Tensor | InputError
    pixels: int
    prepare: Callable[[Tensor], Ready]

    @classmethod
    def of(cls, source: ImageLike, prepare: Callable[[Tensor], Ready]) -> "ImageJob[Ready]":
        """Pixels in memory are copied now, for the caller may fill them anew for the next."""
        if isinstance(source, str | os.PathLike):
            return cls(
                path := os.fspath(source), path, math.prod(image_size(path) or (0,)), prepare
            )
        image = _read(source)
        return cls(None, image, 0 if isinstance(image, InputError) else image[0].numel(), prepare)

    def ready(self) -> tuple[str | None, Ready | InputError]:
        image = _read(self.source) if isinstance(self.source, str) else self.source
        return self.path, image if isinstance(image, InputError) else self.prepare(image)


def run_jobs[Ready, Done](
    jobs: Iterable[ImageJob[Ready]],
    work: Callable[[list[tuple[str | None, Ready | InputError]]], list[Done]],
    batch_size: int,
    device: torch.device,
) -> Iterator[Done]:
    """`work` on batches of prepared images or their errors, each after its path. In order."""
    for result in _in_lanes(jobs, work, batch_size, device):
        if next(_finished) % _TRIM_EVERY == 0:
            _return_freed_memory()
        yield result


def _in_lanes[Ready, Done](
    jobs: Iterable[ImageJob[Ready]],
    work: Callable[[list[tuple[str | None, Ready | InputError]]], list[Done]],
    batch_size: int,
    device: torch.device,
) -> Iterator[Done]:
    threads = torch.get_num_threads()
    groups = batches(jobs, lambda job: job.pixels, _HELD_PIXELS / LANES, batch_size)
    first = list(islice(groups, 2)) if batch_size > 1 and threads > 1 else []
    if sum(map(len, first)) < 2:
        for group in chain(first, groups):
            yield from work([job.ready() for job in group])
        return
    if len(first) == 1:
        first = [first[0][: len(first[0]) // 2], first[0][len(first[0]) // 2 :]]

    # On a GPU the host's threads are all for decoding. On a processor the lanes have them.
    decoders = Workers(threads, initializer=limit_threads, initargs=(1,))
    spread = map if device.type == "cpu" else decoders.map

    def lane(group: list[ImageJob[Ready]]) -> list[Done]:
        return work(list(spread(ImageJob.ready, group)))

    running: deque[tuple[int, Future[list[Done]]]] = deque()
    pool = lanes()
    try:
        for group in chain(first, groups):
            pixels = sum(job.pixels for job in group)
            while len(running) > LANES or (
                running and pixels + sum(held for held, _ in running) > _HELD_PIXELS
            ):
                yield from running.popleft()[1].result()
            running.append((pixels, pool.submit(lane, group)))
        while running:
            yield from running.popleft()[1].result()
    finally:
        pool.shutdown(cancel_futures=True)
        decoders.shutdown()


def _read(source: ImageLike) -> Tensor | InputError:
    try:
        return read_image(source)
    except InputError as error:
        return error


def _return_freed_memory() -> None:
    """Buffers of ever new sizes fragment glibc's heap, which would otherwise grow without end."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
