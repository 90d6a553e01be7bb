"""Keeps a run of training from overwriting what its folder already holds."""

import json
from dataclasses import asdict
from pathlib import Path

import yaml

from scenetext_torch.cli.run_config import TrainConfig
from scenetext_torch.errors import InputError
from scenetext_torch.files import write_text
from scenetext_torch.training.stored_config import migrate_config


def check_folder(config: TrainConfig) -> None:
    folder = config.folder
    if config.resume and Path(config.resume).resolve().parent == folder.resolve():
        return
    earlier = [path for name in ("last", "best") if (path := folder / f"{name}.ckpt").exists()]
    if earlier:
        raise InputError(
            f"{folder} holds an earlier run; choose another run_dir, or go on with "
            f"resume={earlier[0]}"
        )
    foreign = [path for name in ("weights.pt", "metrics.json") if (path := folder / name).exists()]
    foreign += sorted(folder.glob("pictures/held_back_*.png"))
    if config.resume and (folder / "config.yaml").exists():
        foreign.append(folder / "config.yaml")
    if foreign:
        raise InputError(f"the run would overwrite {foreign[0]}; choose another run_dir")


def record_config(config: TrainConfig) -> None:
    """Writes `config.yaml`. A first phase that was interrupted may only go on under its own."""
    folder, values = config.folder, json.loads(json.dumps(asdict(config)))
    path = folder / "config.yaml"
    if not config.resume and path.exists():
        earlier = yaml.safe_load(path.read_text("utf-8"))
        if not isinstance(earlier, dict) or not earlier.keys() >= {
            "model",
            "data",
            "run_dir",
            "resume",
        }:
            raise InputError(f"the run would overwrite {path}; choose another run_dir")
        earlier = migrate_config(earlier)
        earlier["data"]["workers"] = config.data.get("workers")
        changed = any(earlier[key] != values[key] for key in ("model", "data", "optimizer", "seed"))
        if changed and any(folder.glob("*.ckpt")):
            raise InputError(f"{folder} holds a run with other settings; choose another run_dir")
    write_text(path, yaml.safe_dump(values, allow_unicode=True, sort_keys=False))
