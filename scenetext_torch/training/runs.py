"""A run of training, and a run of evaluation, from a config in plain values."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger

from scenetext_torch.errors import InputError
from scenetext_torch.files import replacing
from scenetext_torch.models.checkpoint import load, save
from scenetext_torch.training.context_task import ContextTask
from scenetext_torch.training.data import Data
from scenetext_torch.training.evaluation import Figures, evaluate
from scenetext_torch.training.stopping import StopOnSmallGradient
from scenetext_torch.training.superpixel_task import SuperpixelTask
from scenetext_torch.training.swt_task import SwtTask
from scenetext_torch.training.task import VALIDATION_F, Task
from scenetext_torch.training.trainer import make_trainer

TASKS: dict[str, type[Task]] = {
    "context_crf": ContextTask,
    "swt_crf": SwtTask,
    "superpixel_crf": SuperpixelTask,
}
_PICTURES = 4


def run_training(config: dict[str, Any], folder: Path) -> None:
    resume = config["resume"]
    resumed_here = resume and Path(resume).resolve().parent == folder.resolve()
    if not resumed_here and any((folder / f"{name}.ckpt").exists() for name in ("best", "last")):
        raise InputError(
            f"{folder} holds an earlier run; choose another run_dir, or go on with "
            f"resume={folder / 'last.ckpt'}"
        )
    if config["model"]["name"] not in TASKS:
        raise InputError(f"there is no model {config['model']['name']!r}")
    pl.seed_everything(config["seed"], workers=True, verbose=False)
    task = TASKS[config["model"]["name"]](config)
    held_back = task.data.part("validation")
    task.trainer = trainer = _trainer(config, folder)
    _record(config, folder)
    if start := resume or config["init"]:
        _start_from(task, start)
    else:
        task.fit_features(folder)
    weights_before = task.model.named_weights()
    figures_before = evaluate(task.model, task.data, held_back, config["trainer"])

    trainer.fit(task.train(), ckpt_path=resume)
    if not trainer.is_global_zero:
        return
    if not (folder / "best.ckpt").exists():
        trainer.save_checkpoint(folder / "best.ckpt")
    task.model = load(folder / "best.ckpt")
    save(task.model, folder / "weights.pt")
    figures = evaluate(task.model, task.data, held_back, config["trainer"])
    _write(folder / "metrics.json", json.dumps(figures, indent=2))
    (folder / "pictures").mkdir(exist_ok=True)
    for index in range(min(_PICTURES, len(held_back))):
        task.draw(held_back[index], folder / "pictures" / f"held_back_{index}.png")

    weights = task.model.named_weights()
    rows = {name: (weights_before[name], weights[name]) for name in weights}
    rows |= {f"F held back, {p}": (figures_before[p]["f"], figures[p]["f"]) for p in figures}
    _print_table(("before", "after"), rows)
    print(f"\nWrote best.ckpt, last.ckpt, metrics.json and pictures to {folder}")


def run_evaluation(config: dict[str, Any], folder: Path) -> Figures:
    data = Data(config["data"])
    samples = data.part(config["split"])
    if any(folder.glob("*.ckpt")):
        raise InputError(f"{folder} holds a training run's metrics.json; choose another run_dir")
    figures = evaluate(load(str(config["checkpoint"])), data, samples, config["trainer"])
    _write(folder / "metrics.json", json.dumps(figures, indent=2))
    _print_table(("precision", "recall", "F"), {p: tuple(figures[p].values()) for p in figures})
    print(f"\nScored {len(samples)} images. Wrote {folder / 'metrics.json'}")
    return figures


def _trainer(config: dict[str, Any], folder: Path) -> pl.Trainer:
    callbacks: list[pl.Callback] = [
        ModelCheckpoint(folder, "best", VALIDATION_F, mode="max", enable_version_counter=False),
        ModelCheckpoint(folder, "last", enable_version_counter=False),
    ]
    if tolerance := config["model"]["training"].get("gradient_tolerance"):
        callbacks.append(StopOnSmallGradient(tolerance))
    logger = CSVLogger(folder, "logs")
    return make_trainer(
        config["trainer"], callbacks=callbacks, logger=logger, reload_dataloaders_every_n_epochs=1
    )


def _record(config: dict[str, Any], folder: Path) -> None:
    """Writes the config. A first phase that was interrupted may only go on under its own."""
    path = folder / "config.yaml"
    if not config["resume"] and (folder / "network.ckpt").exists() and path.exists():
        earlier = yaml.safe_load(path.read_text("utf-8"))
        if any(earlier[key] != config[key] for key in ("model", "data", "seed")):
            raise InputError(f"{folder} holds a run with other settings; choose another run_dir")
    _write(path, yaml.safe_dump(config, allow_unicode=True, sort_keys=False))


def _start_from(task: Task, checkpoint: str) -> None:
    model = load(checkpoint)
    if model.name != task.model.name:
        raise InputError(f"{checkpoint} holds {model.name}; train it with model={model.name}")
    try:
        task.model.load_state_dict(model.state_dict())
    except RuntimeError as error:
        raise InputError(f"{checkpoint} was trained with other model.settings: {error}") from error


def _write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(f"{text.rstrip()}\n".encode())


def _print_table(columns: tuple[str, ...], rows: Mapping[str, Sequence[float]]) -> None:
    width = max(map(len, rows))
    print("\n" + " " * width + "".join(f"{column:>11}" for column in columns))
    for name, values in rows.items():
        print(name.ljust(width) + "".join(f"{value:11.3f}" for value in values))
