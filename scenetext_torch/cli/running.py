"""What the commands that run a model share."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TextIO, TypeVar

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from scenetext_torch.errors import InputError
from scenetext_torch.files import replacing
from scenetext_torch.inference.checkpoint import DEFAULT_MODEL, load

Item = TypeVar("Item")


def open_model(options: Namespace, method: str) -> Any:
    # Our own limit on pixels stands in for Pillow's warning.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    if options.threads:
        torch.set_num_threads(options.threads)
    model = load(options.model or DEFAULT_MODEL, options.device)
    if not hasattr(model, method):
        raise InputError(f"{model.name} cannot {options.command}; {DEFAULT_MODEL} can")
    return model


def progress(items: list[Item]) -> Iterable[Item]:
    """A bar on a terminal, and a line a minute in a log."""
    pace = {"mininterval": 0.2} if sys.stderr.isatty() else {"mininterval": 60, "delay": 60}
    return tqdm(items, unit="image", leave=False, disable=len(items) < 2, **pace)  # type: ignore


def report(error: str) -> None:
    say(f"scenetext: {error}", sys.stderr)


def say(text: str, file: TextIO) -> None:
    """On a terminal the bar makes room for the text, and is drawn again below it."""
    with tqdm.external_write_mode(file) if file.isatty() else nullcontext():
        print(text, file=file, flush=True)


def write_mask(mask: np.ndarray, path: Path) -> None:
    with replacing(path) as file:
        Image.fromarray(mask.view(np.uint8) * np.uint8(255)).save(file, "PNG", compress_level=1)
