"""Which images a call names, and where their results go."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from scenetext_torch.errors import InputError
from scenetext_torch.images import find_images

OVERLAY, EXPLANATION, MASK = "{}.overlay.jpg", "{}.explain.jpg", "{}.mask.png"
"""Patterns for the name of an output, around its image's stem."""


@dataclass(frozen=True)
class Job:
    image: Path
    stem: Path
    """Where its results go below the output folder, without a suffix."""

    def output(self, folder: Path, pattern: str) -> Path:
        return folder / self.stem.with_name(pattern.format(self.stem.name))


def plan(paths: Sequence[Path], out: Path | None) -> list[Job]:
    """One job per image, in the order given. Pictures that earlier calls drew are no inputs."""
    folders = [path.is_dir() for path in paths]
    earlier = _earlier_results(out) if out is not None and any(folders) else set()
    images = [image for path in paths for image in _images(path, earlier)]
    homes = {
        os.path.abspath(p if folder else p.parent) for p, folder in zip(paths, folders, strict=True)
    }
    root = os.path.commonpath(list(homes))
    names = [Path(os.path.relpath(image, root)) for image in images]
    # a.jpg and a.png keep their suffixes, so that their results differ.
    stems = Counter(str(name.with_suffix("")).lower() for name in set(names))
    return [
        Job(image, name.with_suffix("") if stems[str(name.with_suffix("")).lower()] == 1 else name)
        for image, name in zip(images, names, strict=True)
    ]


def check_outputs(
    jobs: Sequence[Job],
    out: Path,
    patterns: Sequence[str],
    other_inputs: Collection[Path] = (),
    ours: Collection[str] = (),
) -> None:
    """No output may be an input, another job's output, or a file that stands among the images.

    `ours` are the outputs that an earlier call is known to have written.
    """
    images = [os.path.realpath(job.image) for job in jobs]
    inputs = {*images, *map(os.path.realpath, other_inputs)}
    homes = set(map(os.path.realpath, {job.image.parent for job in jobs}))
    owners: dict[str, str] = {}
    for job, image in zip(jobs, images, strict=True):
        for path in (job.output(out, pattern) for pattern in patterns):
            target = os.path.realpath(path)
            if target in inputs:
                raise InputError(f"a result would overwrite the input {target}; change --out")
            if os.path.dirname(target) in homes and path.exists() and str(path) not in ours:
                raise InputError(f"a result would overwrite {target}; move it or change --out")
            if owners.setdefault(target, image) != image:
                raise InputError(f"{job.image} and {owners[target]} would both write {target}")


def _earlier_results(out: Path) -> set[Path]:
    patterns = (pattern.format("*") for pattern in (OVERLAY, EXPLANATION, MASK))
    return {path.resolve() for pattern in patterns for path in out.rglob(pattern)}


def _images(path: Path, earlier: set[Path]) -> list[Path]:
    if not path.is_dir():
        return [path]
    # A PDF is listed so that it gets its message, and is not passed over in silence.
    found = find_images(path, also=(".pdf",))
    images = [image for image in found if not earlier or image.resolve() not in earlier]
    if not images:
        raise InputError(f"there are no images below {path}")
    return images
