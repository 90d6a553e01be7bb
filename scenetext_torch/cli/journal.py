"""What has been written to an output folder, and from what."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scenetext_torch.errors import InputError

_NAME = ".scenetext-journal"


class Entry(NamedTuple):
    image: str
    source: str | None
    """The `source_stamp` that the file was made from."""
    state: str | None
    """The file's size and time. Both are None while it is being written."""


class Journal:
    """Lines of JSON, each a file's name and its `Entry`. The last for a name counts."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / _NAME
        self._entries: dict[Path, Entry] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError):  # A kill can cut a line short.
                name, *entry = json.loads(line)
                self._entries[folder / name] = Entry(*entry)

    @property
    def files(self) -> set[str]:
        return set(map(os.path.realpath, self._entries))

    def has(self, files: Iterable[Path], source: str) -> bool:
        """Whether all these files were made from this source. A user may have corrected them."""
        return all(
            file in self._entries and self._entries[file].source == source and file.exists()
            for file in files
        )

    def check_free(self, file: Path, image: Path) -> None:
        """A result may replace only an untouched result, of this image or of one that is gone."""
        if not os.path.lexists(file):
            return
        entry, advice = self._entries.get(file), "move it or change --out"
        if entry is None or entry.state not in (None, _state(file)):
            raise InputError(f"a result would overwrite your file {file}; {advice}")
        if entry.image != os.path.realpath(image) and os.path.exists(entry.image):
            raise InputError(
                f"{image} would overwrite {file}, the result of {entry.image}; {advice}"
            )

    def note(self, files: Iterable[Path], image: Path, source: str | None) -> None:
        """Call with None before the files are written, and with their source afterwards."""
        self._folder.mkdir(parents=True, exist_ok=True)
        origin = os.path.realpath(image)
        rows = (
            [str(file.relative_to(self._folder)), origin, source, source and _state(file)]
            for file in files
        )
        with self._path.open("a", encoding="ascii") as journal:
            journal.write("".join(f"\n{json.dumps(row)}" for row in rows))


def source_stamp(image: Path, *settings: object) -> str:
    """It changes with the image's file and with any of the settings."""
    facts = ascii([os.path.realpath(image), _state(image), *settings])
    return hashlib.sha256(facts.encode()).hexdigest()[:24]


def _state(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns}"
