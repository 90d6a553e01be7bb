"""The two Hydra programs. They import torch only once the overrides have been accepted."""

import logging
import re
import sys
import warnings
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from scenetext_torch.cli.streams import configure_streams
from scenetext_torch.errors import InputError

_INSTALLED_CONFIGS = "pkg://scenetext_torch.configs"


@dataclass(frozen=True)
class HydraJob:
    """One run of a program."""

    config: dict[str, Any]
    """In plain values. `run_dir` is the job's own folder."""
    overrides: list[str]
    """The keys that the command line sets."""
    variables: set[str]
    """The top-level keys that others refer to, as `data.root` does to `data_root`."""


def train(configs: str = _INSTALLED_CONFIGS) -> None:
    _launch(configs, "train")


def evaluate(configs: str = _INSTALLED_CONFIGS) -> None:
    _launch(configs, "evaluate")


def _launch(configs: str, name: str) -> None:
    def main(config: DictConfig) -> float:
        """A sweeper gets the F that this returns."""
        _quieten_lightning()
        try:
            return import_module(f"scenetext_torch.cli.{name}").run(_job(config))
        except (InputError, OmegaConfBaseException, OSError) as error:
            sys.exit(f"{name}: {error}")

    configure_streams()
    hydra.main(configs, name)(main)()


def _job(config: DictConfig) -> HydraJob:
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    runtime = HydraConfig.get()
    if runtime.mode == RunMode.MULTIRUN:
        plain["run_dir"] = runtime.runtime.output_dir
    keys = [override.partition("=")[0].lstrip("+~") for override in runtime.overrides.task]
    return HydraJob(plain, keys, set(re.findall(r"\$\{(\w+)", OmegaConf.to_yaml(config))))


def _quieten_lightning() -> None:
    """Its notices and advice concern set-ups that these programs have already chosen."""
    import pytorch_lightning  # noqa: F401 (it sets its loggers' levels when imported)

    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        "does not have many workers",
        "exists and is not empty",
        "LeafSpec",
        "was called before the ``update``",
        "in eval mode",
        "ended before the epoch ended",
        "sync_dist=True",
        "find_unused_parameters=True",
    ):
        warnings.filterwarnings("ignore", f".*{message}")
