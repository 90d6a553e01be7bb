"""A run of `train.py`. Under DDP every process runs this, and only the first writes or prints."""

import json
import logging
import math
import unicodedata
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.seed import isolate_rng

from scenetext_torch.cli.programs import HydraJob
from scenetext_torch.cli.resuming import resumed_config
from scenetext_torch.cli.run_config import TrainConfig, parse_config
from scenetext_torch.cli.run_folder import check_folder, record_config
from scenetext_torch.errors import InputError
from scenetext_torch.evaluation.runner import evaluate
from scenetext_torch.files import write_bytes, write_text
from scenetext_torch.inference.checkpoint import load, locate, read, restore, save, write
from scenetext_torch.inference.migrations import HEADER
from scenetext_torch.reader.alphabet import EUROPEAN
from scenetext_torch.results.drawing import picture_bytes
from scenetext_torch.results.tables import Metrics, table
from scenetext_torch.settings import merged
from scenetext_torch.training.callbacks import sample_pictures
from scenetext_torch.training.context_task import ContextTask
from scenetext_torch.training.datamodule import ImageDataModule, RenderedDataModule
from scenetext_torch.training.instantiation import call, factory
from scenetext_torch.training.optimization import SCHEDULE_LENGTHS, Optimization
from scenetext_torch.training.pretraining import pretrain
from scenetext_torch.training.task import VALIDATION_F, Task, check_model
from scenetext_torch.training.trainer import Trainers

log = logging.getLogger(__name__)
_TRIAL_IMAGES = 8
_ALIASES = {
    "optimizer.lr": "learning_rate",
    "trainer.max_epochs": "epochs",
    "trainer.gradient_clip_val": "gradient_clip",
}
"""Keys whose default is one of `model.training`."""


def run(job: HydraJob) -> float:
    """The validation F of the model that the run keeps."""
    values = resumed_config(job) if job.config.get("resume") else job.config
    config = parse_config(TrainConfig, values, job.variables)
    check_folder(config)
    task, images = make_task(config)
    trainers = Trainers(config.trainer, config.logger, config.callbacks, config.folder)
    trainer, trial = trainers.for_fitting(), config.trainer.get("fast_dev_run")
    if not config.resume:
        _check_overrides(config, task, job.overrides)
    if trial:
        images.limit = max(_TRIAL_IMAGES, int(trial) * task.config.batch_size)
    images.dataset("validation")  # Missing data is reported before anything is written.
    leading, data = trainer.is_global_zero, task.datamodule(images)
    if leading and not trial:
        record_config(config)
    log.info("Training %s on %s data", task.model.name, images.name)
    if not (config.resume or config.init):
        task.initialise(data)

    def score() -> Metrics:
        scorer = trainers.alone(trainer).for_scoring()
        with isolate_rng():
            return evaluate(task.model, images, "validation", scorer).metrics if leading else {}

    before = _rows(task, score())
    for phase in () if config.resume else task.phases(images):
        if not pretrain(phase, images, task.optimization, trainers):
            raise InputError(f"the {phase.name} stopped early; repeat the command to go on")
    trainer.fit(task.train(), datamodule=data, ckpt_path=config.resume)
    if saving := not trial and config.trainer.get("enable_checkpointing") is not False:
        _keep_checkpoint(task, trainer, config.folder)
    if not leading:
        return math.nan
    task.model.to(trainer.strategy.root_device)
    if not trial and task.finish(images) and saving:
        _update_checkpoints(task, config.folder)
    metrics = score()
    after = _rows(task, metrics)
    print(f"\n{table(('before', 'after'), {name: (before[name], after[name]) for name in after})}")
    if not trial:
        _write_results(task, images, metrics, config.folder)
    return metrics.get(task.protocol(images), next(iter(metrics.values())))["f"]


def make_task(config: TrainConfig) -> tuple[Task, ImageDataModule]:
    """With the weights of the checkpoint that the config starts from, if it names one."""
    pl.seed_everything(config.seed, workers=True, verbose=False)
    potentials, start, other = config.added_potentials(), config.resume or config.init, None
    if start:
        contents = read(locate(start))
        check_model(start, contents, config.model["name"])
        needed = contents[HEADER].get("potentials", ())
        other = restore(contents, start, {k: v for k, v in potentials.items() if k in needed})
    node = dict(config.model)
    if "added_characters" in node:
        known = (other or load(node["name"])).plain_settings()
        alphabet = EUROPEAN if node["training"]["reader"]["from_scratch"] else known["alphabet"]
        settings = merged({part: known[part] for part in ("network", "reader")}, node["settings"])
        node["settings"] = _with_alphabet(settings, node.pop("added_characters"), alphabet)
    if other is not None:
        node["settings"] = merged(other.plain_settings(), node["settings"])
    lengths = dict.fromkeys(SCHEDULE_LENGTHS)
    optimization = Optimization(
        factory(config.optimizer, "optimizer"), factory(config.scheduler, "scheduler", **lengths)
    )
    optimization.configure([{"params": [torch.zeros(1, 1)]}], 1000, VALIDATION_F)  # A dry run.
    task = call(factory(node, "model"), "model", optimization=optimization, potentials=potentials)
    task.hparams["config"] = asdict(config)
    images = config.images()
    images.seed = config.seed
    if (
        isinstance(images, RenderedDataModule)
        and isinstance(task, ContextTask)
        and task.config.reader.steps
    ):
        images.alphabet = images.alphabet or task.model.settings.alphabet
    try:
        if other is not None:
            task.start_from(other, images)
    except RuntimeError as error:
        raise InputError(f"{start} was trained with other model.settings: {error}") from error
    return task, images


def _with_alphabet(settings: dict[str, Any], added: object, default: str) -> dict[str, Any]:
    known = settings.get("alphabet") or default
    if not isinstance(known, str):
        raise InputError(f"the alphabet must be text, not {known!r}; put it in quotes")
    letters = unicodedata.normalize("NFC", f"{known}{added or ''}")
    return settings | {"alphabet": "".join(dict.fromkeys(letters))}


def _check_overrides(config: TrainConfig, task: Task, overrides: list[str]) -> None:
    """Refuses a key of the command line that would have no effect."""
    own = task.unused_settings(
        initialised=bool(config.init), epochs=config.trainer.get("max_epochs")
    )
    unused = {f"model.training.{key}": reason for key, reason in own.items()}
    for key, default in _ALIASES.items():
        group, name = key.split(".")
        if default in own:
            unused[key] = own[default]
        elif getattr(config, group).get(name) != getattr(task.config, default):
            unused[f"model.training.{default}"] = f"{key} takes its place"
    for key, (prefix, reason) in product(overrides, unused.items()):
        if f"{key}.".startswith(f"{prefix}."):
            raise InputError(f"{key} would have no effect, because {reason}")
    phases = isinstance(task, ContextTask) and task.config.network.steps + task.config.reader.steps
    if config.trainer.get("precision") == "bf16-mixed" and not phases:
        log.warning("No network learns alone in this run, and the CRFs always train in float32.")


def _keep_checkpoint(task: Task, trainer: pl.Trainer, folder: Path) -> None:
    """Gives the task the weights of the checkpoint that its config keeps."""
    for name in ("best", "last"):
        if not trainer.strategy.broadcast((folder / f"{name}.ckpt").exists()):
            trainer.save_checkpoint(folder / f"{name}.ckpt")
    if trainer.is_global_zero:
        task.load_state_dict(read(folder / f"{task.config.keep}.ckpt")["state_dict"])


def _update_checkpoints(task: Task, folder: Path) -> None:
    """Writes the task's weights into the checkpoint that it keeps, and any other of that step."""
    stored = {name: read(folder / f"{name}.ckpt") for name in ("best", "last")}
    weights = {key: value.cpu() for key, value in task.state_dict().items()}
    for name, contents in stored.items():
        if contents["global_step"] == stored[task.config.keep]["global_step"]:
            write(contents | {"state_dict": weights}, folder / f"{name}.ckpt")


def _rows(task: Task, metrics: Metrics) -> dict[str, float]:
    return task.model.named_weights() | {
        f"F held back, {p}": own["f"] for p, own in metrics.items()
    }


def _write_results(task: Task, images: ImageDataModule, metrics: Metrics, folder: Path) -> None:
    save(task.model, folder / "weights.pt")
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2))
    for name, picture in sample_pictures(task, images).items():
        write_bytes(folder / "pictures" / f"{name}.png", picture_bytes(picture, "PNG"))
    print(f"\nWrote the weights, metrics.json and pictures to {folder}")
