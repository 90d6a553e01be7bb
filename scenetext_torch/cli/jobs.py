"""Which images a call names, and where their results go."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scenetext_torch.cli.journal import Journal
from scenetext_torch.errors import InputError
from scenetext_torch.images import find_images


@dataclass(frozen=True)
class Job:
    image: Path
    stem: Path
    """Where its results go below the output folder, without a suffix."""

    def output(self, folder: Path, pattern: str) -> Path:
        return folder / self.stem.with_name(pattern.format(self.stem.name))


def plan(paths: Sequence[Path], journal: Journal | None) -> list[Job]:
    """One job per image, in the order given. ImageBatch that earlier calls drew are no inputs."""
    folders = [path.is_dir() for path in paths]
    earlier = journal.files if journal and any(folders) else set()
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
    jobs: Sequence[Job], out: Path, patterns: Sequence[str], journal: Journal
) -> None:
    """No output may be an input, another job's output, or a file that is not ours to replace."""
    images = [os.path.realpath(job.image) for job in jobs]
    inputs = set(images)
    owners: dict[str, str] = {}
    for job, image in zip(jobs, images, strict=True):
        for path in (job.output(out, pattern) for pattern in patterns):
            target = os.path.realpath(path)
            if target in inputs:
                raise InputError(f"a result would overwrite the input {target}; change --out")
            journal.check_free(path, job.image)
            if owners.setdefault(target, image) != image:
                raise InputError(f"{job.image} and {owners[target]} would both write {target}")


def _images(path: Path, earlier: set[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    # A PDF is listed so that it gets its message, and is not passed over in silence.
    found = find_images(path, also=(".pdf",))
    images = [image for image in found if not earlier or os.path.realpath(image) not in earlier]
    if not images:
        raise InputError(f"there are no images below {path}")
    return images
