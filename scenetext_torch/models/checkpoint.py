"""The checkpoint format, and `load`.

A checkpoint is a `torch.save`d dict of tensors and plain values:

    scenetext_torch: {format: 1, model: NAME, settings: {…}}
    state_dict: the model's, with each key after "model."

Training adds Lightning's own keys, which only resuming reads.
"""

import os
import pickle
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import torch

from scenetext_torch.errors import InputError
from scenetext_torch.files import replacing
from scenetext_torch.models.context_crf import ContextCrf
from scenetext_torch.models.model import Model
from scenetext_torch.models.settings import override
from scenetext_torch.models.superpixel_crf import SuperpixelCrf
from scenetext_torch.models.swt_crf import SwtCrf

FORMAT = 1
HEADER = "scenetext_torch"
PREFIX = "model."
MODELS: dict[str, Any] = {model.name: model for model in (ContextCrf, SwtCrf, SuperpixelCrf)}
DEFAULT_MODEL = "context_crf"
SHIPPED = Path(__file__).parent / "weights"


def load(
    checkpoint: str | os.PathLike[str] = DEFAULT_MODEL, device: str | torch.device = "cpu"
) -> Any:
    """A shipped model by its name, or any model from its checkpoint, in eval mode."""
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"cannot use the device {device}: {cause}") from error
    path = locate(checkpoint)
    contents = read(path)
    model = build(contents[HEADER]["model"], contents[HEADER]["settings"])
    weights = {key.removeprefix(PREFIX): value for key, value in contents["state_dict"].items()}
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"the weights in {path} do not fit its model: {error}") from error
    return model.to(device).eval()


def save(model: Model, path: Path) -> None:
    """Writes the model alone, whole or not at all."""
    weights = {PREFIX + key: value.cpu().clone() for key, value in model.state_dict().items()}
    with replacing(path) as file:
        torch.save({HEADER: header(model), "state_dict": weights}, file)


def build(name: str, settings: Mapping[str, Any]) -> Model:
    """An untrained model."""
    if name not in MODELS:
        raise InputError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name](override(MODELS[name].Settings(), settings))


def header(model: Model) -> dict[str, Any]:
    return {"format": FORMAT, "model": model.name, "settings": model.plain_settings()}


def locate(checkpoint: str | os.PathLike[str]) -> Path:
    path = SHIPPED / f"{checkpoint}.pt" if checkpoint in MODELS else Path(checkpoint)
    if not path.is_file():
        raise InputError(
            f"{checkpoint} is neither a checkpoint file nor a shipped model ({', '.join(MODELS)})"
        )
    return path


def read(path: Path) -> dict[str, Any]:
    """A checkpoint's contents. Nothing in the file is run."""
    foreign = f"{path} is not a scenetext_torch checkpoint"
    try:
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, LookupError, ValueError) as error:
        raise InputError(f"{foreign}, which holds only tensors and plain values") from error
    except PermissionError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (RuntimeError, EOFError, OSError) as error:
        raise InputError(f"{path} is truncated or damaged") from error
    if not isinstance(contents, dict) or not isinstance(contents.get(HEADER), dict):
        raise InputError(foreign)
    if contents[HEADER].get("format") != FORMAT:
        raise InputError(
            f"{path} has format {contents[HEADER].get('format')}, which is newer than this "
            f"release's {FORMAT}; upgrade scenetext_torch"
        )
    return contents


@cache
def shipped_extractor(device: torch.device) -> SuperpixelCrf:
    return load(SuperpixelCrf.name, device)
