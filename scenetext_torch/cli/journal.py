"""What `detect` has written to a folder, so that `--resume` can tell what is still to do."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_NAME = ".scenetext-journal"


class Journal:
    """Lines of JSON: a file, and a stamp of what it was made from, or null before it is whole."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / _NAME
        self._stamps: dict[str, str | None] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError):  # A kill can cut a line short.
                name, stamp = json.loads(line)
                self._stamps[str(folder / name)] = stamp

    @property
    def files(self) -> set[str]:
        """Those that are still as they were written, or were being written."""
        return {
            name
            for name, stamp in self._stamps.items()
            if stamp is None or stamp.endswith(_state(Path(name)))
        }

    def has(self, files: Iterable[Path], source: str) -> bool:
        """Whether all these files were made from this source, and have not changed since."""
        return all(self._stamps.get(str(file)) == source + _state(file) for file in files)

    def note(self, files: Iterable[Path], source: str | None) -> None:
        """Call with None before the files are written, and with their source afterwards."""
        self._folder.mkdir(parents=True, exist_ok=True)
        rows = ([str(f.relative_to(self._folder)), source and source + _state(f)] for f in files)
        with self._path.open("a", encoding="ascii") as journal:
            journal.write("".join(f"\n{json.dumps(row)}" for row in rows))


def source_stamp(image: Path, *settings: object) -> str:
    """It changes with the image's file and with any of the settings."""
    facts = ascii([os.path.abspath(image), _state(image), *settings])
    return hashlib.sha256(facts.encode()).hexdigest()[:24]


def _state(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return " missing"
    return f" {status.st_size} {status.st_mtime_ns}"
