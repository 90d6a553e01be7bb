"""Two processes on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lightning_fabric.plugins.environments.lightning import find_free_network_port

from scenetext_torch import load


def launch(folder, program, overrides, *, nodes=False, two="trainer.devices=2"):
    """As two processes of one machine, or as two machines."""
    script = [Path(__file__).with_name("watched_program.py"), *overrides.split()]
    calls = [[*script, two]]
    if nodes:
        options = f"--nnodes 2 --master-addr 127.0.0.1 --master-port {find_free_network_port()}"
        torchrun = ["-m", "torch.distributed.run", *options.split(), "--node-rank"]
        calls = [[*torchrun, rank, *script, "+trainer.num_nodes=2"] for rank in "10"]
    environment = os.environ | {
        "PROGRAM": program,
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "MASTER_ADDR": "127.0.0.1",
    }
    started = [subprocess.Popen([sys.executable, *c], cwd=folder, env=environment) for c in calls]
    try:
        for process in started:
            assert process.wait(timeout=200) == 0
    finally:
        for process in started:
            process.terminate()
    # A thread of gloo's that outlives Python aborts its process now and then.
    assert [path.read_text() for path in folder.glob("gloo_*")] == ["ended", "ended"]


@pytest.fixture
def photos(tmp_path, sign):
    """Three images. One of the two to train on is blank, and so has no candidates."""
    (tmp_path / "photos").mkdir()
    for name, words in {"a": [("FRESH", 40, 40)], "b": [], "c": [("BREAD", 90, 99)]}.items():
        image, boxes, _ = sign(words)
        image.save(tmp_path / f"photos/{name}.png")
        (tmp_path / f"photos/gt_{name}.txt").write_text("".join(str(box)[1:-1] for box in boxes))
    return "data=folder data.root=photos trainer.enable_progress_bar=false trainer.accelerator=cpu"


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


@pytest.mark.parametrize(
    ("name", "two"), [("context_crf", "processes_per_device=2"), ("swt_crf", "trainer.devices=2")]
)
def test_evaluation_gives_the_files_of_one_process(run, tmp_path, photos, name, two):
    launch(tmp_path, "evaluate", f"{photos} checkpoint={name} run_dir=two", two=two)
    run("evaluate", f"{photos} checkpoint={name} run_dir=one")
    one, two = (
        {p.relative_to(tmp_path / d): p.read_bytes() for p in (tmp_path / d).rglob("*.*")}
        for d in ("one", "two")
    )
    assert one == two and len(one) == 11
