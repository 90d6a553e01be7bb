"""Lanes of work that share torch's threads, in a process that belongs to another program."""

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache, partial
from threading import Event, RLock, local
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from scenetext_torch.ops.batching import parts_for_lanes

LANES = 2
"""While one lane is in Python, the other has the processor. More would wait for the GIL."""
_MPS = RLock()
_own = local()


class Workers(ThreadPoolExecutor):
    """Once the main thread has ended, Python's pools refuse work. The caller then does it."""

    def submit[**Arguments, Result](
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        try:
            return super().submit(fn, *args, **kwargs)
        except RuntimeError:
            done: Future[Result] = Future()
            done.set_result(fn(*args, **kwargs))
            return done


def lanes() -> Workers:
    """Workers that share this thread's number of torch's threads among them."""
    threads = torch.get_num_threads()
    count = min(LANES, threads)
    return Workers(count, initializer=_enter_lane, initargs=(threads // count,))


def free_lanes(device: torch.device) -> int:
    """How many `side_by_side` would use: one, unless this thread predicts on several cores."""
    free = device.type == "cpu" and torch.is_inference_mode_enabled() and not hasattr(_own, "lane")
    return min(LANES, torch.get_num_threads()) if free else 1


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> list[Result]:
    """`map`, with a helper thread as the second lane. Each takes the next item when it is free."""
    if min(len(items), free_lanes(device)) < 2:
        return [*map(work, items)]
    threads, turns, stopped = torch.get_num_threads(), itertools.count(), Event()
    results: dict[int, Result] = {}

    def lane() -> None:
        _enter_lane(threads // LANES)
        try:
            with torch.inference_mode():
                while not stopped.is_set() and (index := next(turns)) < len(items):
                    results[index] = work(items[index])
        finally:
            stopped.set()
            del _own.lane
            limit_threads(threads)

    if not hasattr(_own, "helper"):
        _own.helper = Workers(1)
    helping = _own.helper.submit(copy_context().run, lane)
    try:
        lane()
    finally:
        if not helping.cancel():
            helping.result()
    return [results[index] for index in range(len(items))]


def in_parts[Item, Result](
    work: Callable[[list[Item]], Result],
    items: Sequence[Item],
    size: Callable[[Item], float],
    least: float,
    most: float,
    device: torch.device,
) -> list[Result]:
    """`work` on each of the items' `parts_for_lanes`, side by side."""
    return side_by_side(work, parts_for_lanes(items, size, least, most, free_lanes(device)), device)


def _enter_lane(threads: int) -> None:
    _own.lane = True
    limit_threads(threads)


def limit_threads(count: int) -> None:
    """For this thread alone. `torch.set_num_threads` would change them for the whole program."""
    torch.get_num_threads()  # A thread's first call into torch sets its count anew.
    _openmp().limit(limits=count)


@cache
def keep_forks_working() -> None:
    """No thread survives a fork, and a child that waits for OpenMP's hangs."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))
        os.register_at_fork(after_in_child=lambda: vars(_own).clear())


def device_turn(device: torch.device) -> AbstractContextManager[Any]:
    """Two threads on Apple's MPS abort the process, so there they take turns."""
    return _MPS if device.type == "mps" else nullcontext()


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
