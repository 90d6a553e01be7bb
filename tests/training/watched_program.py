"""Runs `train.py` or `evaluate.py`, whichever $PROGRAM names, and leaves notes on each process."""

import atexit
import os
import time
from contextlib import suppress
from pathlib import Path

import torch

from scenetext_torch.cli import programs
from scenetext_torch.training import task


def gloo_is_running():
    for path in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # The thread has just ended.
            if "gloo" in (path / "comm").read_text():
                return True
    return False


def note_threads():
    deadline = time.monotonic() + 10  # Linux lists a thread for a moment after it is joined.
    while gloo_is_running() and time.monotonic() < deadline:
        time.sleep(0.01)
    Path(f"gloo_{os.getpid()}").write_text("running" if gloo_is_running() else "ended")


def keep_weights(self):
    torch.save(self.model.state_dict(), f"rank_{self.global_rank}.pt")


if __name__ == "__main__":
    atexit.register(note_threads)  # Registered before the program's own, so it runs after them.
    task.Task.on_fit_end = keep_weights
    getattr(programs, os.environ["PROGRAM"])(str(Path(__file__).parents[2] / "configs"))
