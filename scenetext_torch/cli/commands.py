"""What each command does. It returns whether every image was read."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from scenetext_torch.cli.jobs import MASK, OVERLAY, Job, plan
from scenetext_torch.errors import InputError
from scenetext_torch.files import replacing
from scenetext_torch.images import read_image
from scenetext_torch.models.checkpoint import DEFAULT_MODEL, load
from scenetext_torch.results import Scene

_RESULT = {"text": ".txt", "jsonl": ".json"}


def detect(options: Namespace) -> bool:
    if (options.overlay or options.masks) and options.out is None:
        raise InputError("--overlay and --masks write files, so they need --out DIR")
    suffixes = [_RESULT[options.format], *[OVERLAY] * options.overlay]
    jobs = plan(options.paths, options.out, suffixes + [MASK] * bool(options.masks))
    scenes = _model(options, "predict").stream(
        [job.image for job in jobs],
        threshold=options.threshold,
        masks=bool(options.masks),
        batch_size=options.batch_size,
    )
    complete = True
    for job, scene in zip(_progress(jobs), scenes, strict=True):
        result = json.dumps(scene.to_dict()) if options.format == "jsonl" else scene.text
        if scene.error is not None:
            complete = _report(scene.error)
        elif options.out is not None:
            _write(job, scene, result, options)
        if options.format == "text" and len(jobs) > 1 and scene.error is None:
            result = f"==> {job.image} <==\n{result}".rstrip("\n")
        if result:
            tqdm.write(result)
            sys.stdout.flush()
    return complete


def extract(options: Namespace) -> bool:
    jobs = plan(options.paths, options.out, [".png"])
    model = _model(options, "extract")
    complete = True
    waiting: list[tuple[Job, torch.Tensor]] = []
    for job in _progress(jobs):
        try:
            waiting.append((job, read_image(job.image)))
        except InputError as error:
            complete = _report(str(error))
        if len(waiting) == options.batch_size or job is jobs[-1]:
            masks = model.extract([crop for _, crop in waiting])
            for (done, _), mask in zip(waiting, masks, strict=True):
                _write_mask(mask, done.output(options.out, ".png"))
            waiting.clear()
    return complete


def _model(options: Namespace, method: str) -> Any:
    if options.threads:
        torch.set_num_threads(options.threads)
    model = load(options.model or DEFAULT_MODEL, options.device)
    if not hasattr(model, method):
        raise InputError(f"{model.name} cannot {options.command}; {DEFAULT_MODEL} can")
    return model


def _progress(jobs: list[Job]) -> "tqdm[Job]":
    return tqdm(jobs, unit="image", delay=1, leave=False, disable=None)


def _report(error: str) -> bool:
    tqdm.write(f"scenetext: {error}", file=sys.stderr)
    return False


def _write(job: Job, scene: Scene, result: str, options: Namespace) -> None:
    if options.overlay:
        with replacing(job.output(options.out, OVERLAY)) as file:
            scene.draw().save(file, "JPEG", quality=90)
    if scene.mask is not None:
        _write_mask(scene.mask, job.output(options.out, MASK))
    with replacing(job.output(options.out, _RESULT[options.format])) as file:
        file.write(f"{result}\n".encode() if result else b"")


def _write_mask(mask: np.ndarray, path: Path) -> None:
    with replacing(path) as file:
        Image.fromarray(mask.astype(np.uint8) * 255).save(file, "PNG")
