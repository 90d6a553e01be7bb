import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from scenetext_torch import load
from scenetext_torch.training.swt_task import SwtTask

ROOT = Path(__file__).parents[2]
SMALL = "data.training_scenes=4 data.validation_scenes=2 trainer.enable_progress_bar=false"
KILLED_WHILE_SAVING = """
import os, sys
from scenetext_torch.training.programs import train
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
    report = SwtTask.report
    monkeypatch.setattr(SwtTask, "report", lambda task, losses, w: report(task, spoil(losses), w))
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
    run("train", f"{model} data=folder data.root=. trainer.max_epochs=1 run_dir=.a")
    assert all(value.isfinite().all() for value in load(".a/last.ckpt").state_dict().values())
