"""`scenetext detect`."""

import hashlib
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from scenetext_torch import __version__
from scenetext_torch.cli.jobs import Job, check_outputs, plan
from scenetext_torch.cli.running import open_model, progress, report, say, store
from scenetext_torch.data.label_files import NoLabelsError, find_labels, pair, require
from scenetext_torch.data.labels import read_text
from scenetext_torch.errors import InputError
from scenetext_torch.files import text_bytes
from scenetext_torch.images import image_size
from scenetext_torch.inference.checkpoint import DEFAULT_MODEL, locate
from scenetext_torch.results import Scene
from scenetext_torch.results.drawing import mask_bytes, picture_bytes
from scenetext_torch.results.formats import FORMATS
from scenetext_torch.results.journal import Journal, source_stamp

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
    todo = jobs = plan(options.paths)
    given, label_files = _given(options.boxes, jobs) if options.boxes else (None, set())
    words = read_text(options.words).split() if options.words else None

    def files_of(job: Job) -> list[Path]:
        return [job.output(out, pattern) for pattern in patterns]

    if journal is not None:
        settings = _settings_stamp(options, words)
        stamps = {job: source_stamp(job.image, settings, given and given[job]) for job in jobs}
        if options.resume:
            todo = [job for job in jobs if not journal.has(files_of(job), stamps[job])]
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
            if journal is not None and scene.error is None:
                files = {
                    job.output(out, own): _contents(own, model, scene, options) for own in patterns
                }
                scene = replace(scene, error=store(journal, files, job.image, stamps[job]))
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
    try:
        labels = find_labels(path, ("gt_", "res_"))
    except NoLabelsError as error:
        raise InputError(f"there are no boxes for any image: {error}") from error
    unique = set(jobs)
    if len(labels) == len(unique) == 1 and path.is_file():
        paired = {jobs[0]: labels[0]}
    else:
        paired = pair(labels, ((str(job.image.absolute()), job) for job in unique))[0]
    require(f"{path} has no boxes for", (job.image for job in unique - paired.keys()))
    paired = {job: own.fitted(image_size(job.image)) for job, own in paired.items()}
    quads = {j: [w.quad.tolist() for w in own.words if not w.ignored] for j, own in paired.items()}
    return quads, {labelled.file.resolve() for labelled in labels}


def _settings_stamp(options: Namespace, words: list[str] | None) -> str:
    digest = hashlib.sha256(locate(options.model or DEFAULT_MODEL).read_bytes())
    digest.update(ascii([__version__, words, *(getattr(options, k) for k in _SETTINGS)]).encode())
    return digest.hexdigest()


def _contents(pattern: str, model: Any, scene: Scene, options: Namespace) -> bytes:
    """Of one of a scene's files."""
    if pattern == OVERLAY:
        return picture_bytes(scene.draw(), "JPEG")
    if pattern == EXPLANATION:
        return picture_bytes(model.explain(scene.source, threshold=options.threshold), "JPEG")
    if pattern != MASK:
        return text_bytes(FORMATS[options.format].write(scene))
    mask = scene.word_mask() if scene.mask is None else scene.mask
    if options.grow and mask.any():
        away = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        mask = away <= options.grow
    return mask_bytes(mask)
