"""Which images a call names, and where their results go."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scenetext_torch.errors import InputError
from scenetext_torch.images import find_images
from scenetext_torch.results.journal import Journal, without_results


@dataclass(frozen=True)
class Job:
    image: Path
    stem: Path
    """Where its results go below the output folder, without a suffix."""

    def output(self, folder: Path, pattern: str) -> Path:
        return folder / self.stem.with_name(pattern.format(self.stem.name))


def plan(paths: Sequence[Path]) -> list[Job]:
    """One job per image, in the order given. Pictures that earlier calls drew are no inputs."""
    if len(paths) > 1:  # A shell's pattern takes them in too.
        paths = without_results(paths) or paths
    images = [image for path in paths for image in _images(path)]
    homes = [path if path.is_dir() else path.parent for path in paths]
    names = list(map(Path, relative_names(images, homes)))
    # a.jpg and a.png keep their suffixes, so that their results differ.
    stems = Counter(str(name.with_suffix("")).lower() for name in set(names))
    return [
        Job(image, name.with_suffix("") if stems[str(name.with_suffix("")).lower()] == 1 else name)
        for image, name in zip(images, names, strict=True)
    ]


def relative_names(images: Sequence[Any], homes: Sequence[Any], paths: Any = os.path) -> list[str]:
    """From the folder that holds all the homes or, across drives, from the drive."""
    folders = [paths.abspath(home) for home in homes]
    if len({paths.splitdrive(folder)[0].lower() for folder in folders}) == 1:
        root = paths.commonpath(folders)
        return [paths.relpath(image, root) for image in images]
    return [paths.abspath(image).replace(":", "").lstrip("\\/?") for image in images]


def check_outputs(
    jobs: Sequence[Job], out: Path, patterns: Sequence[str], journal: Journal
) -> None:
    """No output may be an input, another job's output, or a file that is not ours to replace."""
    images = [os.path.realpath(job.image) for job in jobs]
    inputs = set(images)
    owners: dict[str, str] = {}
    for job, image in zip(jobs, images, strict=True):
        if not os.access(image, os.R_OK):
            continue  # It will be reported, and write nothing.
        for path in (job.output(out, pattern) for pattern in patterns):
            target = os.path.realpath(path)
            if target in inputs:
                raise InputError(f"a result would overwrite the input {target}; change --out")
            journal.check_free(path, job.image)
            if owners.setdefault(target, image) != image:
                raise InputError(f"{job.image} and {owners[target]} would both write {target}")


def _images(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # A PDF is listed so that it gets its message, and is not passed over in silence.
    images = without_results(find_images(path, also=(".pdf",)))
    if not images:
        raise InputError(f"there are no images below {path}, but for any that scenetext drew")
    return images
