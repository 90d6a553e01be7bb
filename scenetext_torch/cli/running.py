"""What the commands that run a model share."""

import errno
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TextIO

import torch
from PIL import Image
from tqdm import tqdm

from scenetext_torch.errors import InputError
from scenetext_torch.inference.checkpoint import DEFAULT_MODEL, load
from scenetext_torch.results.journal import Journal


def open_model(options: Namespace, method: str) -> Any:
    # Our own limit on pixels stands in for Pillow's warning.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    if options.threads:
        torch.set_num_threads(options.threads)
    model = load(options.model or DEFAULT_MODEL, options.device)
    if not hasattr(model, method):
        raise InputError(f"{model.name} cannot {options.command}; {DEFAULT_MODEL} can")
    return model


def progress[Item](items: list[Item]) -> Iterable[Item]:
    """A bar on a terminal, and a line a minute in a log."""
    pace = {"mininterval": 0.2} if sys.stderr.isatty() else {"mininterval": 60, "delay": 60}
    return tqdm(items, unit="image", leave=False, disable=len(items) < 2, **pace)  # type: ignore


def report(error: str) -> None:
    say(f"scenetext: {error}", sys.stderr)


def say(text: str, file: TextIO) -> None:
    """On a terminal the bar makes room for the text, and is drawn again below it."""
    with tqdm.external_write_mode(file) if file.isatty() else nullcontext():
        print(text, file=file, flush=True)


def store(journal: Journal, files: Mapping[Path, bytes], image: Path, source: str) -> str | None:
    """Writes an image's results. Gives the error, if one concerns this image alone."""
    try:
        if aside := journal.store(files, image, source):
            report(f"{image} has changed, so its earlier results are now in {aside}")
    except InputError as error:
        return str(error)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return f"the name {image} is too long for its results' names"
    return None
