"""The folder of an evaluation. It replaces only the untouched files of an earlier one."""

from collections.abc import Mapping
from pathlib import Path

from scenetext_torch.errors import InputError
from scenetext_torch.files import digest_of, write_bytes, write_text

_MANIFEST = ".scenetext-evaluation"
"""The digests of the files that the evaluation wrote."""
_PATTERNS = (
    "report.html",
    "metrics.json",
    "images.csv",
    "precision_recall.png",
    "submission/*/**/res_*.txt",
)


def earlier_files(folder: Path) -> dict[str, str]:
    """Their names and digests. Refuses a folder where a user's own file stands in their places."""
    manifest = folder / _MANIFEST
    listed = set(manifest.read_text("ascii", "replace").split() if manifest.exists() else ())
    found = {
        path: digest_of(path) for own in _PATTERNS for path in folder.glob(own) if path.is_file()
    }
    for path in (path for path, digest in found.items() if digest not in listed):
        raise InputError(f"the evaluation would replace your file {path}; choose another run_dir")
    return {path.relative_to(folder).as_posix(): digest for path, digest in found.items()}


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    earlier = earlier_files(folder)
    digests = {digest_of(data) for data in files.values()}
    # Until the last file is written, a kill would leave some of each.
    write_text(folder / _MANIFEST, "\n".join(sorted(digests.union(earlier.values()))))
    for name in earlier.keys() - files.keys():
        (folder / name).unlink()
    for name, data in files.items():
        write_bytes(folder / name, data)
    write_text(folder / _MANIFEST, "\n".join(sorted(digests)))
