"""Decodes and prepares the next images while a model works on the last."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from scenetext_torch.errors import InputError
from scenetext_torch.images import ImageLike, count_pixels, read_image

Ready = TypeVar("Ready")
_HELD_PIXELS = 100e6
"""Of all images that are decoded at one time, unless a single one has more."""


def feed(
    jobs: Iterable[tuple[ImageLike, Callable[[Tensor], Ready]]], batch_size: int
) -> Iterator[list[tuple[str | None, Ready | InputError]]]:
    """Batches of prepared images, or of their errors, each after its file's path if it has one."""
    waiting: deque[tuple[str | None, int, Future[Ready | InputError]]] = deque()

    def take() -> list[tuple[str | None, Ready | InputError]]:
        taken = [waiting.popleft() for _ in range(min(batch_size, len(waiting)))]
        return [(path, future.result()) for path, _, future in taken]

    with ThreadPoolExecutor(min(batch_size, torch.get_num_threads())) as workers:
        for source, prepare in jobs:
            path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
            # Pixels in memory are copied now, for the caller may fill them anew for the next.
            opened = source if path is not None else _attempt(read_image, source)
            pixels = 0 if isinstance(opened, InputError) else count_pixels(opened)
            while waiting and pixels + sum(held for _, held, _ in waiting) > _HELD_PIXELS:
                yield take()
            waiting.append((path, pixels, workers.submit(_prepare, opened, prepare)))
            del opened
            # Only files are worth working ahead on, and a camera's frames must not wait.
            if len(waiting) >= batch_size * (1 if path is None else 2):
                yield take()
        while waiting:
            yield take()


def _prepare(
    source: ImageLike | InputError, prepare: Callable[[Tensor], Ready]
) -> Ready | InputError:
    image = _attempt(read_image, source) if isinstance(source, str | os.PathLike) else source
    return image if isinstance(image, InputError) else prepare(image)  # type: ignore[arg-type]


def _attempt(read: Callable[[ImageLike], Tensor], source: ImageLike) -> Tensor | InputError:
    try:
        return read(source)
    except InputError as error:
        return error
