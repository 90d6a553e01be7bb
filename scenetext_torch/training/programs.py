"""The two Hydra programs. They import torch only once the overrides have been accepted."""

import io
import logging
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from scenetext_torch.errors import InputError

_INSTALLED_CONFIGS = "pkg://scenetext_torch.configs"
_FREE_ON_RESUMING = ("resume", "run_dir", "trainer.", "data.root", "data.workers", "potentials.")


def train(configs: str = _INSTALLED_CONFIGS) -> None:
    _launch(configs, "train", _train)


def evaluate(configs: str = _INSTALLED_CONFIGS) -> None:
    _launch(configs, "evaluate", _evaluate)


def _launch(configs: str, name: str, run: Callable[[DictConfig], None]) -> None:
    def job(config: DictConfig) -> None:
        _quieten_lightning()
        cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
        try:
            run(config)
        except (InputError, OmegaConfBaseException, OSError) as error:
            sys.exit(f"{name}: {error}")

    hydra.main(configs, name, version_base="1.3")(job)()


def _train(config: DictConfig) -> None:
    from scenetext_torch.training.runs import run_training

    potentials = _potentials(config)
    if config.resume:
        config = _resumed(config)
    run_training(_plain(config), _folder(config), potentials)


def _evaluate(config: DictConfig) -> None:
    from scenetext_torch.training.runs import run_evaluation

    run_evaluation(_plain(config), _folder(config), _potentials(config))


def _potentials(config: DictConfig) -> dict[str, Any]:
    """Made only from this call's own config, never from the one in a checkpoint."""
    import torch

    torch.manual_seed(config.get("seed", 0))
    try:
        return {name: hydra.utils.instantiate(own) for name, own in config.potentials.items()}
    except InstantiationException as error:
        raise InputError(f"cannot make a potential: {error}") from error


def _resumed(config: DictConfig) -> DictConfig:
    """The interrupted run's own config, with the values that this call overrides."""
    from scenetext_torch.models.checkpoint import locate, read

    path = locate(config.resume)
    saved = read(path).get("hyper_parameters", {}).get("config")
    if saved is None:
        raise InputError(f"{path} holds no training state; start from it with init= instead")
    resumed = DictConfig({**saved, "run_dir": str(path.parent)})
    for override in HydraConfig.get().overrides.task:
        key = override.partition("=")[0].lstrip("+")
        if not key.startswith(_FREE_ON_RESUMING):
            raise InputError(
                f"a resumed run keeps its own {key}; change only trainer.*, data.root, "
                "data.workers and run_dir, or start a new run with init="
            )
        value = OmegaConf.select(config, key)
        OmegaConf.update(resumed, key, value, force_add=True)
    return resumed


def _plain(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


def _folder(config: DictConfig) -> Path:
    hydra_config = HydraConfig.get()
    if hydra_config.mode == RunMode.MULTIRUN:
        return Path(hydra_config.runtime.output_dir)
    return Path(str(config.run_dir)).expanduser()


def _quieten_lightning() -> None:
    """Its notices and advice concern set-ups that these programs have already chosen."""
    import pytorch_lightning  # noqa: F401 (it sets its loggers' levels when imported)

    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        "does not have many workers",
        "exists and is not empty",
        "LeafSpec",
        "in eval mode",
        "ended before the epoch ended",
        "sync_dist=True",
        "find_unused_parameters=True",
    ):
        warnings.filterwarnings("ignore", f".*{message}")
