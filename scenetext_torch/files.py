"""Lists files, and writes them whole or not at all."""

import hashlib
import io
import os
from pathlib import Path

from scenetext_torch.errors import InputError


def write_bytes(path: Path, data: bytes, *, durable: bool = False) -> None:
    """The file takes the place of `path` only once it is complete, and if `durable` on the disk.

    It takes bytes, because Pillow does not notice a short write to a file that it is given.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:40]}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text_bytes(text))


def text_bytes(text: str) -> bytes:
    """UTF-8 that ends with one newline, unless it is empty."""
    return (text.rstrip("\n") + "\n" * bool(text)).encode(errors="backslashreplace")


def digest_of(source: Path | bytes) -> str:
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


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
