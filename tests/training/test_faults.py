import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch

from scenetext_torch import load
from scenetext_torch.training.swt_task import SwtTask

ROOT = Path(__file__).parents[2]
SMALL = "data.training_scenes=4 data.validation_scenes=2 trainer.enable_progress_bar=false"
KILLED_WHILE_SAVING = """
import os, sys
from scenetext_torch.cli.programs import train
saves = iter(range(3))
def fsync(file):
    if next(saves, None) is None:
        os.ftruncate(file, 999)
        os.kill(os.getpid(), 9)
os.fsync = fsync
train(sys.argv.pop(1))
"""


def step(path):
    return torch.load(path, weights_only=True)["global_step"]


def test_a_kill_or_a_full_disk_leaves_a_whole_checkpoint(run, tmp_path):
    call = [
        sys.executable,
        "-c",
        KILLED_WHILE_SAVING,
        ROOT / "configs",
        *SMALL.split(),
        "run_dir=a",
    ]
    assert subprocess.run(call, check=False).returncode == -signal.SIGKILL
    done, before = step("a/last.ckpt"), (tmp_path / "a/last.ckpt").read_bytes()
    assert load("a/best.ckpt").name == "swt_crf"

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(SystemExit, match=os.strerror(27)):
            run("train", "resume=a/last.ckpt")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "a/last.ckpt").read_bytes() == before

    run("train", f"resume=a/last.ckpt trainer.max_epochs={done + 1}")
    assert step("a/last.ckpt") == done + 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda loss: loss / 0, "the loss is inf"),
        (lambda loss: (0 * loss).sqrt(), "gradient of model"),
    ],
)
def test_what_is_not_finite_is_never_saved(run, tmp_path, monkeypatch, spoil, message):
    report = SwtTask.log_loss
    monkeypatch.setattr(
        SwtTask, "log_loss", lambda task, loss, each: report(task, spoil(loss), each)
    )
    with pytest.raises(SystemExit, match=message):
        run("train", f"{SMALL} run_dir=a")
    assert not list(tmp_path.rglob("*.ckpt"))


@pytest.mark.parametrize(
    "model",
    [
        "model=swt_crf",
        "model=context_crf model.training.steps_per_epoch=2 model.training.batch_size=1",
    ],
)
def test_images_without_text_train_normally(run, sign, tmp_path, model):
    for index in range(3):
        sign([], size=(90, 70))[0].save(tmp_path / f"{index}.png")
        (tmp_path / f"gt_{index}.txt").touch()
    image, (box,), _ = sign([("FRESH", 9, 9)], size=(200, 90))
    image.save(tmp_path / "3.png")
    (tmp_path / "gt_3.txt").write_text(str(box)[1:-1])
    run("train", f"{model} data=folder data.root=. trainer.max_epochs=1 run_dir=.a")
    assert all(value.isfinite().all() for value in load(".a/last.ckpt").state_dict().values())


def test_a_damaged_image_is_reported_and_the_rest_are_finished(run, sign, tmp_path, capsys):
    for index in range(4):
        image, boxes, _ = sign([("FRESH", 9, 9)], size=(200, 90))
        image.save(tmp_path / f"{index}.png")
        (tmp_path / f"gt_{index}.txt").write_text(str(boxes[0])[1:-1])
    (tmp_path / "2.png").write_bytes((tmp_path / "2.png").read_bytes()[:300])
    with pytest.raises(SystemExit, match=r"(?s)left out.*2\.png"):
        run("evaluate", "data=folder data.root=. run_dir=.e")
    assert (tmp_path / ".e/images.csv").read_text().count("FRESH") == 3
    run("train", "data=folder data.root=. trainer.max_epochs=1 run_dir=.a")
    assert step(".a/last.ckpt") == 1 and "2.png" in capsys.readouterr().out


def test_a_moved_run_keeps_its_best_checkpoint(run, tmp_path, monkeypatch):
    run("train", f"{SMALL} trainer.max_epochs=1 run_dir=a")
    (tmp_path / "a").rename(tmp_path / "b")
    monkeypatch.setattr(SwtTask, "on_validation_epoch_end", lambda task: task.log_validation(0.0))
    run("train", "resume=b/last.ckpt trainer.max_epochs=2")
    assert (step("b/best.ckpt"), step("b/last.ckpt")) == (1, 2)
    for name in ("best.ckpt", "last.ckpt"):
        (tmp_path / "b" / name).unlink()
    with pytest.raises(SystemExit, match=r"overwrite b.weights\.pt"):
        run("train", f"{SMALL} init=b/weights.pt run_dir=b")


class Interrupt(pl.Callback):
    """Ends the process's work as a kill would, after the first batch of an epoch."""

    epoch = None

    def on_train_batch_end(self, trainer, *_):
        if trainer.current_epoch == Interrupt.epoch:
            raise SystemExit("killed")


@pytest.mark.parametrize(
    ("model", "epoch"),
    [
        ("swt_crf model.training.recover_every=2", 2),
        ("swt_crf model.training.recover_every=2", 3),
        ("superpixel_crf", 2),
        (
            "context_crf init=context_crf model.training.steps_per_epoch=2 "
            "model.training.fixed_network_epochs=1",
            2,
        ),
    ],
)
def test_a_killed_and_resumed_run_ends_as_an_unbroken_one(run, monkeypatch, model, epoch):
    monkeypatch.setitem(sys.modules, "interrupting", sys.modules[__name__])
    stop = "+callbacks.stop._target_=interrupting.Interrupt"
    sizes = "data.style.height=192 data.style.width=256 model.training.batch_size=1"
    call = f"{SMALL} {sizes} {stop} model={model} trainer.max_epochs=4"
    run("train", f"{call} run_dir=whole")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="killed"):
        patch.setattr(Interrupt, "epoch", epoch)
        run("train", f"{call} run_dir=broken")
    run("train", f"resume=broken/last.ckpt {stop}")
    for name in ("last.ckpt", "weights.pt"):
        whole, resumed = (load(f"{folder}/{name}").state_dict() for folder in ("whole", "broken"))
        torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
