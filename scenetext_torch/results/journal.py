"""What has been written to an output folder, and from what."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from scenetext_torch.errors import InputError
from scenetext_torch.files import digest_of, write_bytes

NAME = ".scenetext-journal"
_LOCK, _SET_ASIDE = ".scenetext-lock", ".scenetext-earlier"


class Entry(NamedTuple):
    image: str
    source: str | None
    """The `source_stamp` that the file was made from."""
    state: str | None
    """The file's size and time. Both are None while it is being written."""
    content: str | None = None
    """A digest of the image's bytes. Format 1 has none."""


class Journal:
    """Lines of JSON, each a file's name and its `Entry`. The last for a name counts."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / NAME
        self._entries: dict[Path, Entry] = {}
        self._read_bytes = 0
        self._catch_up()

    def __contains__(self, file: Path) -> bool:
        return file in self._entries

    def has(self, files: Iterable[Path], source: str) -> bool:
        """Whether all these files were made from this source. A user may have corrected them."""
        return all(
            file in self._entries and self._entries[file].source == source and file.exists()
            for file in files
        )

    def check_free(self, file: Path, image: Path) -> None:
        """A result replaces only an untouched one, of this path or of an image moved to it."""
        if not os.path.lexists(file):
            return
        entry, advice = self._entries.get(file), "move it or change --out"
        if entry is None or entry.state not in (None, _state(file)):
            raise InputError(f"a result would overwrite your file {file}; {advice}")
        if entry.image == os.path.realpath(image):
            return
        if os.path.exists(entry.image) or entry.content != digest_of(image):
            raise InputError(
                f"{image} would overwrite {file}, the result of {entry.image}; {advice}"
            )

    def store(self, files: Mapping[Path, bytes], image: Path, source: str) -> Path | None:
        """Writes an image's results. Other processes that share the folder wait their turn.

        If the path held another picture before, as a card's does, that one's results are moved to
        the folder that this returns.
        """
        self._folder.mkdir(parents=True, exist_ok=True)
        origin, content, aside = os.path.realpath(image), digest_of(image), None
        with FileLock(self._folder / _LOCK):
            self._catch_up()
            for file in files:
                self.check_free(file, image)
            for file in filter(os.path.lexists, files):
                if (earlier := self._entries[file]).content != content:
                    aside = self._folder / _SET_ASIDE
                    name = f"{file.relative_to(self._folder)}.{earlier.content or digest_of(file)}"
                    (aside / name).parent.mkdir(parents=True, exist_ok=True)
                    file.replace(aside / name)
            self._note({file: Entry(origin, None, None, content) for file in files})
            for file, data in files.items():
                write_bytes(file, data)
            self._note({file: Entry(origin, source, _state(file), content) for file in files})
        return aside

    def _note(self, entries: Mapping[Path, Entry]) -> None:
        rows = ([file.relative_to(self._folder).as_posix(), *own] for file, own in entries.items())
        with self._path.open("a", encoding="ascii") as journal:
            journal.write("".join(f"\n{json.dumps(row)}" for row in rows))

    def _catch_up(self) -> None:
        """Reads from the last line that it has seen, which may have been only half written."""
        with suppress(FileNotFoundError), self._path.open("rb") as journal:
            journal.seek(self._read_bytes)
            data = journal.read()
            self._read_bytes += data.rfind(b"\n") + 1
            for line in data.splitlines():
                with suppress(ValueError, TypeError):  # A kill can cut a line short.
                    name, *entry = json.loads(line)
                    self._entries[self._folder / name] = Entry(*entry)


def without_results(images: Iterable[Path]) -> list[Path]:
    """The images that no journal in a folder above them lists, as it does overlays and masks."""

    @cache
    def journals(folder: Path) -> list[Journal]:
        own = [Journal(folder)] if os.access(folder / NAME, os.R_OK) else []
        return own + (journals(folder.parent) if folder.parent != folder else [])

    pairs = ((image, Path(os.path.realpath(image))) for image in images)
    return [image for image, real in pairs if not any(real in own for own in journals(real.parent))]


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
