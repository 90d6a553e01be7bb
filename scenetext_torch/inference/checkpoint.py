"""The checkpoint format, and `load`.

A checkpoint is a `torch.save`d dict of tensors and plain values:

    scenetext_torch: {format: 2, model: NAME, settings: {…}, potentials: [NAME, …]}
    state_dict: the model's, with each key after "model."

Training adds Lightning's own keys, which only resuming reads.
"""

import io
import os
import pickle
import zipfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import torch
from torch import nn

from scenetext_torch.errors import InputError
from scenetext_torch.files import write_bytes
from scenetext_torch.inference.migrations import FORMAT, HEADER, migrate
from scenetext_torch.inference.model import Model
from scenetext_torch.ops.threads import keep_forks_working
from scenetext_torch.settings import override

if TYPE_CHECKING:
    from scenetext_torch.context.model import ContextCrf
    from scenetext_torch.superpixel.model import SuperpixelCrf
    from scenetext_torch.swt.model import SwtCrf

type Device = str | torch.device
type AddedPotentials = Mapping[str, nn.Module] | None
"""A user's own, by name. A checkpoint holds their weights, but never says how to make them."""
PREFIX = "model."
MODELS = {
    "context_crf": "context.model:ContextCrf",
    "swt_crf": "swt.model:SwtCrf",
    "superpixel_crf": "superpixel.model:SuperpixelCrf",
}
"""Each is imported only when it is built, which keeps the start short."""
DEFAULT_MODEL = "context_crf"
SHIPPED = Path(__file__).parent / "weights"


@overload
def load(  # type: ignore[overload-overlap]
    checkpoint: Literal["swt_crf"], device: Device = ..., potentials: AddedPotentials = ...
) -> "SwtCrf": ...
@overload
def load(  # type: ignore[overload-overlap]
    checkpoint: Literal["superpixel_crf"], device: Device = ..., potentials: AddedPotentials = ...
) -> "SuperpixelCrf": ...
@overload
def load(
    checkpoint: str | os.PathLike[str] = ...,
    device: Device = ...,
    potentials: AddedPotentials = ...,
) -> "ContextCrf": ...
def load(
    checkpoint: str | os.PathLike[str] = DEFAULT_MODEL,
    device: Device = "cpu",
    potentials: AddedPotentials = None,
) -> Any:
    """A shipped model by its name, or any model from its checkpoint, in eval mode.

    A model that was trained with potentials of its own needs new modules for them, by name.
    To a type checker, a path holds the default model.
    """
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"cannot use the device {device}: {cause}") from error
    path = locate(checkpoint)
    keep_forks_working()
    return restore(read(path), path, potentials).to(device)


def restore(contents: dict[str, Any], path: object, potentials: AddedPotentials) -> Any:
    """The model that a checkpoint's contents describe. Errors name the `path`."""
    check_potentials(path, contents, potentials or {})
    # Loading must not move the caller's random numbers.
    with torch.random.fork_rng(devices=[]):
        model = build(contents[HEADER]["model"], contents[HEADER]["settings"], potentials)
    weights = {key.removeprefix(PREFIX): value for key, value in contents["state_dict"].items()}
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"the weights in {path} do not fit its model: {error}") from error
    return model.eval()


def save(model: Model, path: Path) -> None:
    """Writes the model alone, whole or not at all."""
    weights = {PREFIX + key: value.cpu().clone() for key, value in model.state_dict().items()}
    write({HEADER: header(model), "state_dict": weights}, path)


def write(contents: dict[str, Any], path: Path) -> None:
    # Made in memory first, so that a full disk is reported as that.
    data, checksums = io.BytesIO(), torch.serialization.get_crc32_options()
    torch.serialization.set_crc32_options(True)
    try:
        torch.save(contents, data)
    finally:
        torch.serialization.set_crc32_options(checksums)
    write_bytes(path, data.getvalue(), durable=True)


def build(name: str, settings: Mapping[str, Any], potentials: AddedPotentials = None) -> Model:
    """An untrained model."""
    if name not in MODELS:
        raise InputError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    module, _, attribute = MODELS[name].partition(":")
    kind = getattr(import_module(f"scenetext_torch.{module}"), attribute)
    model = kind(override(kind.Settings(), settings, "model.settings"))
    model.to_single_precision()
    if potentials:
        if not hasattr(model, "potentials"):
            raise InputError(f"{name} has no CRF over characters to add potentials to")
        model.potentials.added.update(potentials)
    return model


def check_potentials(path: object, contents: dict[str, Any], given: Mapping[str, Any]) -> None:
    needed = contents[HEADER].get("potentials", [])
    if set(needed) != set(given):
        raise InputError(
            f"{path} has the added potentials {needed}, but was given {list(given)}. A checkpoint "
            "never chooses code: pass load(path, potentials={NAME: module}), or name each in the "
            "config with +potentials.NAME._target_=MODULE.CLASS"
        )


def header(model: Model) -> dict[str, Any]:
    added = list(getattr(getattr(model, "potentials", None), "added", ()))
    settings = model.plain_settings()
    return {"format": FORMAT, "model": model.name, "settings": settings, "potentials": added}


def locate(checkpoint: str | os.PathLike[str]) -> Path:
    path = SHIPPED / f"{checkpoint}.pt" if checkpoint in MODELS else Path(checkpoint)
    if not path.is_file():
        raise InputError(
            f"{checkpoint} is neither a checkpoint file nor a shipped model ({', '.join(MODELS)})"
        )
    return path


def read(path: Path) -> dict[str, Any]:
    """A checkpoint's contents, in today's format. Nothing in the file is run."""
    contents = read_tensors(path)
    if not isinstance(contents, dict) or not isinstance(contents.get(HEADER), dict):
        raise InputError(f"{path} is not a scenetext_torch checkpoint")
    if contents[HEADER].get("format") not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {contents[HEADER].get('format')}, which is newer than this "
            f"release's {FORMAT}; upgrade scenetext_torch"
        )
    return migrate(contents)


def read_tensors(path: Path) -> Any:
    """A file of `torch.save`, after a test of its checksums, which `torch.load` does not make."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    foreign = (
        f"{path} is not a scenetext_torch checkpoint, which holds only tensors and plain values"
    )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            whole = archive.testzip() is None
    except Exception as error:  # A damaged archive gives errors of every kind.
        if data[:4].strip(b"\0") and not data.startswith(b"PK"):
            raise InputError(foreign) from error
        whole = False
    if not whole:
        raise InputError(f"{path} is truncated or damaged")
    try:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, LookupError, ValueError, RuntimeError, EOFError) as error:
        raise InputError(foreign) from error
