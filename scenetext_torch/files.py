"""Lists files, and writes them whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from scenetext_torch.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:40]}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """UTF-8 that ends with one newline, unless it is empty."""
    with replacing(path) as file:
        file.write((text.rstrip("\n") + "\n" * bool(text)).encode(errors="backslashreplace"))


def visible_files(folder: Path) -> list[Path]:
    """The files below a folder, sorted, without hidden files and folders. Links are followed."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename}: {error.strerror}")

    files, seen = [], set()
    for home, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(home)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(home, name) for name in names if not name.startswith(".")]
    return sorted(files)
