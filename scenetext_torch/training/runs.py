"""A run of training, and a run of evaluation, from a config in plain values."""

import json
import os
import unicodedata
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.utilities import rank_zero_only
from pytorch_lightning.utilities.seed import isolate_rng

from scenetext_torch.errors import InputError
from scenetext_torch.files import replacing, write_text
from scenetext_torch.models.checkpoint import HEADER, load, locate, read, restore, save
from scenetext_torch.recognition.reader import WESTERN
from scenetext_torch.tables import Figures, figures_table, table
from scenetext_torch.training.context_task import ContextTask
from scenetext_torch.training.data import Data
from scenetext_torch.training.evaluation import evaluate
from scenetext_torch.training.pictures import LogPictures, sample_pictures
from scenetext_torch.training.report import write_report
from scenetext_torch.training.stopping import StopOnSmallGradient
from scenetext_torch.training.superpixel_task import SuperpixelTask
from scenetext_torch.training.swt_task import SwtTask
from scenetext_torch.training.task import VALIDATION_F, Potentials, Task
from scenetext_torch.training.trainer import loggers, make_trainer, one_process

TASKS: dict[str, type[Task]] = {
    "context_crf": ContextTask,
    "swt_crf": SwtTask,
    "superpixel_crf": SuperpixelTask,
}


def run_training(config: dict[str, Any], folder: Path, potentials: Potentials = None) -> None:
    """Under DDP every process runs this, and only the first writes or prints."""
    resume, leading = config["resume"], vars(rank_zero_only)["rank"] == 0
    resumed_here = resume and Path(resume).resolve().parent == folder.resolve()
    earlier = [path for name in ("last", "best") if (path := folder / f"{name}.ckpt").exists()]
    if earlier and not resumed_here:
        raise InputError(
            f"{folder} holds an earlier run; choose another run_dir, or go on with "
            f"resume={earlier[0]}"
        )
    foreign = [path for name in ("weights.pt", "metrics.json") if (path := folder / name).exists()]
    if foreign and not resumed_here:
        raise InputError(f"the run would overwrite {foreign[0]}; choose another run_dir")
    if config["model"]["name"] not in TASKS:
        raise InputError(f"there is no model {config['model']['name']!r}")
    task = make_task(config, potentials)
    held_back = task.data.part("validation")
    task.trainer = trainer = _trainer(config, folder)
    if leading:
        _record(config, folder)
    if not (resume or config["init"]):
        task.fit_features(folder)

    def score() -> Figures:
        alone = one_process(config["trainer"], trainer)
        with isolate_rng():
            return evaluate(task.model, task.data, held_back, alone).figures if leading else {}

    weights_before, figures_before = task.model.named_weights(), score()
    if not resume:
        task.train_parts(folder)
    trainer.fit(task.train(), ckpt_path=resume)
    for name in ("best", "last"):
        if not trainer.strategy.broadcast((folder / f"{name}.ckpt").exists()):
            trainer.save_checkpoint(folder / f"{name}.ckpt")
    if not leading:
        return
    kept = "last" if config["model"]["training"].get("keep") == "last" else "best"
    task.model = load(folder / f"{kept}.ckpt", potentials=potentials)
    save(task.model, folder / "weights.pt")
    figures = score()
    write_text(folder / "metrics.json", json.dumps(figures, indent=2))
    for name, picture in sample_pictures(task).items():
        with replacing(folder / "pictures" / f"{name}.png") as file:
            picture.save(file, "PNG", compress_level=1)

    weights = task.model.named_weights()
    rows = {name: (weights_before[name], weights[name]) for name in weights}
    rows |= {f"F held back, {p}": (figures_before[p]["f"], figures[p]["f"]) for p in figures}
    print(f"\n{table(('before', 'after'), rows)}")
    print(f"\nWrote best.ckpt, last.ckpt, metrics.json and pictures to {folder}")


def run_evaluation(config: dict[str, Any], folder: Path, potentials: Potentials = None) -> None:
    data, checkpoint = Data(config["data"]), str(config["checkpoint"])
    samples = data.part(config["split"])
    if any(folder.glob("*.ckpt")):
        raise InputError(f"{folder} holds a training run's metrics.json; choose another run_dir")
    model = load(checkpoint, potentials=potentials)
    evaluated = evaluate(
        model, data, samples, config["trainer"], pictures=True, read=config["read"]
    )
    if not evaluated.leading:
        return
    title = f"{checkpoint} on {data.config['name']}, {config['split']}"
    write_report(evaluated, title, folder, quads=data.protocols[0] == "iou")
    print(f"\n{figures_table(evaluated.figures)}")
    print(
        f"\nScored {len(samples)} images, {len(samples) / evaluated.seconds:.1f} images per second."
    )
    print(f"Wrote metrics.json, images.csv and report.html to {folder}")
    if evaluated.errors:
        raise InputError(
            "\n".join(["these images are left out of the figures:", *evaluated.errors])
        )


def make_task(config: dict[str, Any], potentials: Potentials = None) -> Task:
    """With the weights of the checkpoint that the config starts from, if it names one."""
    wanted, start, other = config["model"], config["resume"] or config["init"], None
    if start:
        contents = read(locate(start))
        needed = contents[HEADER].get("potentials", ())
        kept = {name: module for name, module in (potentials or {}).items() if name in needed}
        other = restore(contents, start, kept)
        if other.name != wanted["name"]:
            raise InputError(f"{start} holds {other.name}; train it with model={other.name}")
    if "added_characters" in wanted:
        known = wanted["settings"]["alphabet"] or (other.settings.alphabet if other else WESTERN)
        letters = unicodedata.normalize("NFC", f"{known}{wanted['added_characters']}")
        wanted["settings"]["alphabet"] = "".join(dict.fromkeys(letters))
        if config["data"]["name"] == "rendered" and wanted["training"]["reader"]["steps"]:
            config["data"]["alphabet"] = wanted["settings"]["alphabet"]
    pl.seed_everything(config["seed"], workers=True, verbose=False)
    task = TASKS[wanted["name"]](config, potentials)
    try:
        if other is not None:
            task.adopt(other)
    except RuntimeError as error:
        raise InputError(f"{start} was trained with other model.settings: {error}") from error
    return task


class _BestCheckpoint(ModelCheckpoint):
    """Lightning forgets the best score of a run whose folder has moved, and overwrites its file."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        best, score = os.path.join(self.dirpath or "", "best.ckpt"), state["best_model_score"]
        if score is not None and os.path.exists(best):
            paths = {"best_model_path": best, "kth_best_model_path": best, "dirpath": self.dirpath}
            super().load_state_dict(state | paths | {"best_k_models": {best: score}})


def _trainer(config: dict[str, Any], folder: Path) -> pl.Trainer:
    callbacks: list[pl.Callback] = [
        _BestCheckpoint(folder, "best", VALIDATION_F, mode="max", enable_version_counter=False),
        ModelCheckpoint(folder, "last", enable_version_counter=False),
        LogPictures(),
    ]
    if tolerance := config["model"]["training"].get("gradient_tolerance"):
        callbacks.append(StopOnSmallGradient(tolerance))
    return make_trainer(
        config["trainer"],
        callbacks=callbacks,
        logger=loggers(folder, "logs"),
        reload_dataloaders_every_n_epochs=1,
    )


def _record(config: dict[str, Any], folder: Path) -> None:
    """Writes the config. A first phase that was interrupted may only go on under its own."""
    path = folder / "config.yaml"
    if not config["resume"] and path.exists():
        earlier = yaml.safe_load(path.read_text("utf-8"))
        if not isinstance(earlier, dict) or earlier.keys() != config.keys():
            raise InputError(f"the run would overwrite {path}; choose another run_dir")
        changed = any(earlier[key] != config[key] for key in ("model", "data", "seed"))
        if changed and any(folder.glob("*.ckpt")):
            raise InputError(f"{folder} holds a run with other settings; choose another run_dir")
    write_text(path, yaml.safe_dump(config, allow_unicode=True, sort_keys=False))
