"""Which images a call names, and where their results go."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scenetext_torch.errors import InputError
from scenetext_torch.images import find_images

OVERLAY, MASK = ".overlay.jpg", ".mask.png"


@dataclass(frozen=True)
class Job:
    image: Path
    stem: Path
    """Where its results go below the output folder, without a suffix."""

    def output(self, folder: Path, suffix: str) -> Path:
        return folder / f"{self.stem}{suffix}"


def plan(paths: Sequence[Path], out: Path | None, suffixes: Sequence[str]) -> list[Job]:
    """One job per image, in the order given. No output is an input or another job's output."""
    earlier = _earlier_results(out) if out is not None and any(map(Path.is_dir, paths)) else set()
    images = [image for path in paths for image in _images(path, earlier)]
    homes = [os.path.abspath(path if path.is_dir() else path.parent) for path in paths]
    root = os.path.commonpath(homes)
    names = [Path(os.path.relpath(image, root)) for image in images]
    # a.jpg and a.png keep their suffixes, so that their results differ.
    stems = Counter(str(name.with_suffix("")).lower() for name in set(names))
    jobs = [
        Job(image, name.with_suffix("") if stems[str(name.with_suffix("")).lower()] == 1 else name)
        for image, name in zip(images, names, strict=True)
    ]
    if out is not None:
        owners = {image.resolve(): image.resolve() for image in images}
        inputs, homes_of_inputs = set(owners), {image.parent.resolve() for image in images}
        for job in jobs:
            for suffix in suffixes:
                target = job.output(out, suffix).resolve()
                if target in inputs:
                    raise InputError(f"a result would overwrite the input {target}; change --out")
                if target.parent in homes_of_inputs and target.exists():
                    raise InputError(f"a result would overwrite {target}; move it or change --out")
                if owners.setdefault(target, job.image.resolve()) != job.image.resolve():
                    raise InputError(f"{job.image} and {owners[target]} would both write {target}")
    return jobs


def _earlier_results(out: Path) -> set[Path]:
    return {path.resolve() for suffix in (OVERLAY, MASK) for path in out.rglob(f"*{suffix}")}


def _images(path: Path, earlier: set[Path]) -> list[Path]:
    if not path.is_dir():
        return [path]
    images = [image for image in find_images(path) if image.resolve() not in earlier]
    if not images:
        raise InputError(f"there are no images below {path}")
    return images
