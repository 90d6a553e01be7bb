"""Two processes on loopback."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from lightning_fabric.plugins.environments.lightning import find_free_network_port

from scenetext_torch import load

CONFIGS = Path(__file__).parents[2] / "configs"
# Lightning starts the second process from the same file.
PROGRAM = """
import os, torch
from scenetext_torch.training import programs, task
def keep(self):
    torch.save(self.model.state_dict(), f"rank_{{self.global_rank}}.pt")
task.Task.on_fit_end = keep
programs.{program}({configs!r})
"""


def launch(folder, program, overrides, *, nodes=False):
    """As two devices of one machine, or as two machines."""
    (folder / "program.py").write_text(PROGRAM.format(program=program, configs=str(CONFIGS)))
    script = ["program.py", *overrides.split()]
    calls = [[*script, "trainer.devices=2"]]
    if nodes:
        options = f"--nnodes 2 --master-addr 127.0.0.1 --master-port {find_free_network_port()}"
        torchrun = ["-m", "torch.distributed.run", *options.split(), "--node-rank"]
        calls = [[*torchrun, rank, *script, "+trainer.num_nodes=2"] for rank in "01"]
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "MASTER_ADDR": "127.0.0.1",
    }

    def finish(call):
        subprocess.run(
            [sys.executable, *call], cwd=folder, env=environment, check=True, timeout=200
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(finish, calls))


@pytest.fixture
def photos(tmp_path, sign):
    """Three images. One of the two to train on is blank, and so has no candidates."""
    (tmp_path / "photos").mkdir()
    for name, words in {"a": [("FRESH", 40, 40)], "b": [], "c": [("BREAD", 90, 99)]}.items():
        image, boxes, _ = sign(words)
        image.save(tmp_path / f"photos/{name}.png")
        (tmp_path / f"photos/gt_{name}.txt").write_text("".join(str(box)[1:-1] for box in boxes))
    return "data=folder data.root=photos trainer.enable_progress_bar=false"


@pytest.mark.parametrize(
    ("name", "short"),
    [("swt_crf", ""), ("context_crf", "steps_per_epoch=2 reader.steps=1 fixed_network_epochs=1")],
)
def test_training_keeps_the_weights_identical(tmp_path, photos, name, short):
    options = " ".join(
        f"model.training.{option}" for option in f"batch_size=1 epochs=2 {short}".split()
    )
    overrides = f"{photos} model={name} init={name} {options} run_dir=a"
    launch(tmp_path, "train", overrides, nodes=name == "swt_crf")
    first, second = (torch.load(tmp_path / f"rank_{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert load(tmp_path / "a/last.ckpt").named_weights() != load(name).named_weights()


@pytest.mark.parametrize("name", ["context_crf", "swt_crf"])
def test_evaluation_gives_the_files_of_one_process(run, tmp_path, photos, name):
    launch(tmp_path, "evaluate", f"{photos} checkpoint={name} run_dir=two")
    run("evaluate", f"{photos} checkpoint={name} run_dir=one")
    one, two = (
        {p.relative_to(tmp_path / d): p.read_bytes() for p in (tmp_path / d).rglob("*.*")}
        for d in ("one", "two")
    )
    assert one == two and len(one) == 10
