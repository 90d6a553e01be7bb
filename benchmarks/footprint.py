"""The memory that this process holds, on Linux."""

from pathlib import Path


def memory(name: str) -> float:
    """An entry of this process's status, in megabytes."""
    (line,) = (x for x in Path("/proc/self/status").read_text().splitlines() if name in x)
    return int(line.split()[1]) / 1024
