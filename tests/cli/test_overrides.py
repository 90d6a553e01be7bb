"""Every override of `train.py` and `evaluate.py` takes effect, or is refused by its name."""

import csv
import json
import math
import re
from contextlib import suppress
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
import yaml

from scenetext_torch import load
from scenetext_torch.cli import train
from scenetext_torch.settings import merged
from scenetext_torch.training.datamodule import RenderedDataModule
from scenetext_torch.training.swt_task import SwtTask

SCENES = (
    "data.training_scenes=3 data.validation_scenes=2 data.style.height=160 data.style.width=256"
)
SMALL = f"{SCENES} trainer.enable_progress_bar=false model.training.batch_size=1"
OWN = """
import pathlib, pytorch_lightning, torch
class Note(pytorch_lightning.Callback):
    def __init__(self, text: str = ""): self.text = text
    def setup(self, trainer, module, stage): pathlib.Path(stage + self.text).touch()
class Descent(torch.optim.SGD): pass
"""


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    (tmp_path / "own_code.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)


def stored(path):
    return torch.load(path, weights_only=True)


def test_the_optimizer_scheduler_and_callbacks_are_the_chosen_ones(run, own_code, tmp_path):
    monitor = "+callbacks.rate._target_=pytorch_lightning.callbacks.LearningRateMonitor"
    choices = "optimizer=sgd optimizer.lr=0.02 optimizer.momentum=0.5 scheduler=cosine logger=csv"
    note = "+callbacks.note._target_=own_code.Note"
    run("train", f"{SMALL} {choices} {monitor} {note} trainer.max_epochs=2 run_dir=a")
    assert stored("a/last.ckpt")["optimizer_states"][0]["param_groups"][0]["momentum"] == 0.5
    rows = csv.DictReader((tmp_path / "a/logs/version_0/metrics.csv").read_text().splitlines())
    rates = [float(row["lr-SGD/pg1"]) for row in rows if row["lr-SGD/pg1"]]
    assert rates == pytest.approx([0.01 * (1 + math.cos(math.pi * k / 6)) for k in range(6)])
    assert (tmp_path / "fit").exists() and not list(tmp_path.rglob("events.*"))
    run("evaluate", f"data.test_scenes=1 {note} run_dir=e")
    assert (tmp_path / "test").exists()


@pytest.mark.parametrize(
    ("overrides", "written"),
    [
        ("logger=none", "best.ckpt last.ckpt"),
        ("+trainer.logger=false +trainer.enable_checkpointing=false", ""),
        ("callbacks=none +trainer.limit_val_batches=0", "best.ckpt last.ckpt logs"),
        ("+trainer.max_steps=2 trainer.num_sanity_val_steps=1", "best.ckpt last.ckpt logs"),
    ],
)
def test_a_run_writes_only_what_is_asked_for(run, tmp_path, overrides, written):
    run("train", f"{SMALL} {overrides} trainer.max_epochs=1 run_dir=a")
    always = {"config.yaml", "metrics.json", "pictures", "weights.pt"}
    assert {path.name for path in (tmp_path / "a").iterdir()} == always | set(written.split())
    assert load("a/weights.pt").potentials.weight("unary_weight") != 1


@pytest.mark.parametrize(
    "model", ["swt_crf", "superpixel_crf", "context_crf model.training.network.steps=900"]
)
def test_a_fast_dev_run_trains_and_writes_nothing(run, tmp_path, capsys, model):
    run("train", f"{SMALL} model={model} +trainer.fast_dev_run=true")
    assert "F held back" in capsys.readouterr().out and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("limit", "images"), [("limit_test_batches=2", 6), ("fast_dev_run=true", 3)]
)
def test_evaluation_can_be_limited(run, tmp_path, limit, images):
    run("evaluate", f"data.batch_size=3 +trainer.{limit} run_dir=e")
    assert len((tmp_path / "e/images.csv").read_text("utf-8").splitlines()) == 1 + images


def test_each_job_of_a_sweep_returns_its_validation_f(run, tmp_path, monkeypatch):
    returned, job = [], train.run
    monkeypatch.setattr(train, "run", lambda own: returned.append(job(own)))
    run("train", f"-m {SMALL} seed=0,1 trainer.max_epochs=1 run_dir=a")
    written = [json.loads((tmp_path / f"a/{k}/metrics.json").read_text()) for k in range(2)]
    assert returned == [metrics["icdar2003"]["f"] for metrics in written] and min(returned) > 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("+colour=red", "no setting colour"),
        ("seed=one", "seed cannot be"),
        ("+model.colour=red", "no setting model.colour"),
        ("model.name=context_crf", "model=context_crf"),
        ("+model.settings.proposer.low=1", "no setting model.settings.proposer.low"),
        ("+model.training.rate=1", "no setting model.training.rate"),
        ("model.training.epochs=2.5", "model.training.epochs cannot be"),
        ("model.training.batch_size=0", "model.training.batch_size cannot be"),
        ("+data.size=3", "no setting data.size"),
        ("data.workers=many", "data.workers cannot be"),
        ("data.style.height=tall", "data.style.height cannot be"),
        ("data.root=photos", "data.root has no effect"),
        ("+optimizer.momentum=0.9", "no setting optimizer.momentum"),
        ("optimizer.lr=fast", "optimizer.lr cannot be"),
        ("optimizer.lr=-1", "cannot make optimizer"),
        ("+scheduler.gamma=0.9", "no setting scheduler.gamma"),
        ("+logger._target_=a.B", "logger.NAME._target_"),
        ("+callbacks.stop.patience=3", "callbacks.stop needs a _target_"),
        ("+callbacks.stop._target_=torch.nn.ReLU", "callbacks.stop must be a Callback"),
        ("+trainer.max_epoch=3", "no setting trainer.max_epoch"),
        ("trainer.enable_progress_bar=perhaps", "trainer.enable_progress_bar cannot be"),
        ("+trainer.use_distributed_sampler=true", "trainer.use_distributed_sampler must be"),
        ("optimizer.lr=0.1 model.training.learning_rate=0.2", "optimizer.lr takes its place"),
        ("model.training.recogniser.trees=3", "trees would have no effect"),
        ("model=context_crf model.training.reader.batch_size=3", "reader.steps is 0"),
        ("experiment=reader optimizer.lr=0.1", "optimizer.lr would have no effect"),
    ],
)
def test_a_wrong_override_is_refused_before_any_work(run, tmp_path, overrides, message):
    with pytest.raises(SystemExit, match=re.escape(message)):
        run("train", overrides)
    assert not list(tmp_path.iterdir())


def test_a_stored_config_never_chooses_code(run, own_code, tmp_path):
    own = "optimizer=sgd optimizer._target_=own_code.Descent +callbacks.note._target_=own_code.Note"
    run("train", f"{SMALL} {own} trainer.max_epochs=1 run_dir=a")
    with pytest.raises(SystemExit, match="name it again"):
        run("train", "resume=a/last.ckpt trainer.max_epochs=2")
    run("train", f"resume=a/last.ckpt trainer.max_epochs=2 {own}")
    assert stored("a/last.ckpt")["global_step"] == 6

    planted = {"_target_": "os.mkdir", "_args_": ["planted"]}
    changes = [{group: planted} for group in ("model", "data", "scheduler", "trainer")]
    changes += [{group: {"x": planted}} for group in ("logger", "callbacks", "potentials", "data")]
    changes += [{"scheduler": {"_args_": ["${oc.create:{_target_: os.mkdir, path: planted}}"]}}]
    for change in changes:
        contents = stored("a/last.ckpt")
        contents["hyper_parameters"]["_instantiator"] = "os.abort"
        contents["hyper_parameters"]["config"] = merged(
            contents["hyper_parameters"]["config"], change
        )
        torch.save(contents, "a/planted.ckpt")
        with suppress(SystemExit):
            run("train", f"resume=a/planted.ckpt {own}")
        SwtTask.load_from_checkpoint("a/planted.ckpt")
        assert not (tmp_path / "planted").exists()


def test_data_modules_yield_data_to_a_plain_trainer():
    images = RenderedDataModule(3, 2, style={"height": 160, "width": 256}, batch_size=2)
    assert next(iter(images.val_dataloader()))[1].image.shape == (3, 160, 256)
    config = yaml.safe_load(
        (Path(__file__).parents[2] / "configs/model/swt_crf.yaml").read_text("utf-8")
    )
    task = SwtTask(config["settings"], config["training"])
    data = task.datamodule(images)
    task.initialise(data)
    assert next(iter(data.train_dataloader())).images == 3
    pl.Trainer(max_epochs=1, devices=1, logger=False, enable_checkpointing=False).fit(task, data)
    assert task.model.potentials.weight("unary_weight") != 1
