"""The config of a resumed run: its own, but for what may change, and never its choice of code."""

import copy
import re
from pathlib import Path
from typing import Any

from scenetext_torch.cli.programs import HydraJob
from scenetext_torch.errors import InputError
from scenetext_torch.inference.checkpoint import locate, read
from scenetext_torch.inference.migrations import HEADER
from scenetext_torch.training.instantiation import names_code
from scenetext_torch.training.stored_config import stored_config

_FREE = "resume run_dir trainer logger callbacks potentials data.root data.workers".split()
_SINGLE = "model", "data", "optimizer", "scheduler", "trainer"
_NAMED = "logger", "callbacks", "potentials"
_ABSENT = object()


def resumed_config(job: HydraJob) -> dict[str, Any]:
    path, given = locate(job.config["resume"]), job.config
    contents = read(path)
    stored = stored_config(path, contents)
    if "data" not in stored:
        raise InputError(f"train.py did not write {path}; start from it with init= instead")
    config = copy.deepcopy({key: given[key] for key in ("logger", "callbacks")} | stored)
    config["run_dir"] = str(path.parent)
    for key in job.overrides:
        if any(f"{key}.".startswith(f"{free}.") for free in _FREE):
            _copy_value(given, config, key.split("."))
        elif not _repeats(key, given, config):
            raise InputError(
                f"a resumed run keeps its own {key}; change only trainer.*, logger, callbacks, "
                "data.root, data.workers and run_dir, or start a new run with init="
            )
    config["trainer"] = given["trainer"] | config["trainer"]
    for name in _SINGLE:
        config[name] = _trusted(config[name], given[name], name, name)
    for group in _NAMED:
        for name, node in config[group].items():
            config[group][name] = _trusted(node, given[group].get(name), group, f"{group}.{name}")
    config["model"]["settings"] = contents[HEADER]["settings"]
    return config


def _copy_value(source: Any, target: dict[str, Any], key: list[str]) -> None:
    if key[0] not in source:
        target.pop(key[0], None)
    elif len(key) > 1:
        _copy_value(source[key[0]], target.setdefault(key[0], {}), key[1:])
    else:
        target[key[0]] = source[key[0]]


def _repeats(key: str, given: Any, stored: Any) -> bool:
    """Whether an override only says again what the run has."""
    if key == "experiment":
        return all(
            _repeats(name, given, stored) for name in ("model.name", "model.training", "data")
        )
    for part in ({"model": "model.name", "data": "data.name"}.get(key, key)).split("."):
        given, stored = (
            own.get(part, _ABSENT) if isinstance(own, dict) else _ABSENT for own in (given, stored)
        )
    return given == stored


def _trusted(stored: Any, given: Any, group: str, where: str) -> Any:
    """A stored node may name only what our own configs name. Anything else must come anew."""
    if not names_code(stored) or stored == given:
        return stored
    plain = isinstance(stored, dict) and not any(
        names_code(value) or (key.startswith("_") and key != "_target_")
        for key, value in stored.items()
    )
    if plain and stored["_target_"] in _shipped_targets(group):
        return stored
    if isinstance(given, dict) and _targets(given) == _targets(stored):
        return stored if plain else given
    raise InputError(
        f"the run has a {where} of its own, and a checkpoint never chooses code to import; "
        f"name it again as you did at first, as in +{where}._target_=MODULE.CLASS"
    )


def _shipped_targets(group: str) -> set[str]:
    package = Path(__file__).parents[1]
    configs = next(
        path for path in (package / "configs", package.parent / "configs") if path.is_dir()
    )
    texts = (path.read_text("utf-8") for path in (configs / group).glob("*.yaml"))
    return {target for text in texts for target in re.findall(r"_target_: ([\w.]+)", text)}


def _targets(node: Any) -> Any:
    """The outline of a node, with nothing in it but its `_target_`s."""
    if isinstance(node, dict):
        return {
            k: v if k == "_target_" else _targets(v)
            for k, v in node.items()
            if k == "_target_" or names_code(v)
        }
    return [_targets(part) for part in node if names_code(part)]
