"""`scenetext detect`."""

import errno
import hashlib
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from scenetext_torch import __version__
from scenetext_torch.cli.jobs import Job, check_outputs, plan
from scenetext_torch.cli.journal import Journal, source_stamp
from scenetext_torch.cli.running import open_model, progress, report, say, write_mask
from scenetext_torch.data.label_files import find_labels, pair, require
from scenetext_torch.data.labels import read_text
from scenetext_torch.errors import InputError
from scenetext_torch.files import replacing, write_text
from scenetext_torch.inference.checkpoint import DEFAULT_MODEL, locate
from scenetext_torch.results import Scene
from scenetext_torch.results.formats import FORMATS

OVERLAY, EXPLANATION, MASK = "{}.overlay.jpg", "{}.explain.jpg", "{}.mask.png"
"""Patterns for the name of an output, around its image's stem."""
_SETTINGS = ("format", "masks", "grow", "threshold", "no_read", "characters")


def run(options: Namespace) -> bool:
    """Whether every image was read."""
    _check(options)
    out, form = options.out, FORMATS[options.format]
    wanted = {OVERLAY: options.overlay, EXPLANATION: options.explain, MASK: options.masks}
    patterns = [*filter(wanted.get, wanted), f"{form.prefix}{{}}{form.suffix}"]
    journal = None if out is None else Journal(out)
    todo = jobs = plan(options.paths, journal)
    given, label_files = _given(options.boxes, jobs) if options.boxes else (None, set())
    words = read_text(options.words).split() if options.words else None

    def files_of(job: Job) -> dict[str, Path]:
        return {pattern: job.output(out, pattern) for pattern in patterns}

    if journal is not None:
        settings = _settings_stamp(options, words)
        stamps = {job: source_stamp(job.image, settings, given and given[job]) for job in jobs}
        if options.resume:
            todo = [job for job in jobs if not journal.has(files_of(job).values(), stamps[job])]
        check_outputs(todo, out, patterns, journal)
        results = (job.output(out, patterns[-1]).resolve() for job in todo if label_files)
        require("results would overwrite the files of --boxes", label_files.intersection(results))

    model = open_model(options, "predict")
    scenes = model.stream(
        [job.image for job in todo],
        threshold=options.threshold,
        masks=options.masks == "strokes",
        read=not options.no_read,
        boxes=None if given is None else [given[job] for job in todo],
        words=words,
        characters=options.characters,
        batch_size=options.batch_size,
    )
    complete, fresh = True, set(todo)
    for job in progress(jobs):
        if job not in fresh:
            result = read_text(job.output(out, patterns[-1])).rstrip("\n")
        else:
            scene = next(scenes)
            if journal is not None:
                scene = _store(
                    model,
                    scene,
                    files_of(job),
                    options,
                    partial(journal.note, image=job.image),
                    stamps[job],
                )
            if scene.error is not None:
                report(scene.error)
                complete = False
                if options.format != "jsonl":
                    continue
            result = form.write(scene)
        if options.format != "jsonl" and len(jobs) > 1:
            result = f"==> {job.image} <==\n{result}".rstrip("\n")
        if result:
            say(result, sys.stdout)
    return complete


def _store(
    model: Any,
    scene: Scene,
    files: dict[str, Path],
    options: Namespace,
    note: Callable[..., None],
    stamp: str,
) -> Scene:
    """Writes a scene's files. An image that failed keeps no results of its earlier self."""
    try:
        if scene.error is not None:
            for file in files.values():
                file.unlink(missing_ok=True)
            return scene
        note(files.values(), source=None)
        _write_pictures(model, scene, files, options)
        write_text(list(files.values())[-1], FORMATS[options.format].write(scene))
        note(files.values(), source=stamp)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return replace(scene, error=f"the name {scene.image} is too long for its results' names")
    return scene


def _check(options: Namespace) -> None:
    for flag in ("overlay", "explain", "masks", "resume"):
        if getattr(options, flag) and options.out is None:
            raise InputError(f"--{flag} needs --out DIR")
    if options.grow and not options.masks:
        raise InputError("--grow needs --masks")
    if options.explain and options.boxes:
        raise InputError("--explain shows detection, which --boxes leaves out")


def _given(path: Path, jobs: list[Job]) -> tuple[dict[Job, list[Any]], set[Path]]:
    """Each job's quadrilaterals, and the files that they came from."""
    labels = find_labels(path, ("gt_", "res_"))
    unique = set(jobs)
    if len(labels) == len(unique) == 1 and path.is_file():
        paired = {jobs[0]: labels[0]}
    else:
        paired = pair(labels, ((str(job.image.absolute()), job) for job in unique))[0]
    require(f"{path} has no boxes for", (job.image for job in unique - paired.keys()))
    quads = {j: [w.quad.tolist() for w in own.words if not w.ignored] for j, own in paired.items()}
    return quads, {labelled.file.resolve() for labelled in labels}


def _settings_stamp(options: Namespace, words: list[str] | None) -> str:
    digest = hashlib.sha256(locate(options.model or DEFAULT_MODEL).read_bytes())
    digest.update(ascii([__version__, words, *(getattr(options, k) for k in _SETTINGS)]).encode())
    return digest.hexdigest()


def _write_pictures(model: Any, scene: Scene, files: dict[str, Path], options: Namespace) -> None:
    if options.overlay:
        with replacing(files[OVERLAY]) as file:
            scene.draw().save(file, "JPEG", quality=90)
    if options.explain:
        with replacing(files[EXPLANATION]) as file:
            model.explain(scene.source, threshold=options.threshold).save(file, "JPEG", quality=90)
    if options.masks:
        mask = scene.word_mask() if scene.mask is None else scene.mask
        if options.grow and mask.any():
            away = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
            mask = away <= options.grow
        write_mask(mask, files[MASK])
