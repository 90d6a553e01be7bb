"""What torch's threads need of a library that shares its process with another program."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from threading import RLock
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

LANES = 2
"""While one lane is in Python, the other has the processor. More would wait for the GIL."""
_MPS = RLock()


def lanes() -> ThreadPoolExecutor:
    """Workers that share this thread's number of torch's threads among them."""
    threads = torch.get_num_threads()
    count = min(LANES, threads)
    return ThreadPoolExecutor(count, initializer=limit_threads, initargs=(threads // count,))


def limit_threads(count: int) -> None:
    """For this thread alone. `torch.set_num_threads` would change them for the whole program."""
    torch.get_num_threads()  # A thread's first call into torch sets its count anew.
    _openmp().limit(limits=count)


@cache
def keep_forks_working() -> None:
    """OpenMP's threads do not survive a fork, and a child that waits for them hangs."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))


def device_turn(device: torch.device) -> AbstractContextManager[Any]:
    """Two threads on Apple's MPS abort the process, so there they take turns."""
    return _MPS if device.type == "mps" else nullcontext()


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
