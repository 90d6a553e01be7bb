import re
import runpy
import sys
from pathlib import Path

import pytest
import torch

import scenetext_torch
from scenetext_torch.training.swt_task import SwtTask

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/interface.md"])
def test_the_python_examples_run(page, sign, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sign()[0].save("sign.jpg", quality=95)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)), {})
    assert "BREAD" in capsys.readouterr().out.upper()


def example(name):
    return runpy.run_path(str(ROOT / f"docs/examples/{name}.py"))


def test_a_potential_of_ones_own(run, sign, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    own = "+potentials.baseline._target_=own_potential.SharedBaseline"
    small = "data.training_scenes=6 data.validation_scenes=2 trainer.enable_progress_bar=false"
    run("train", f"{own} {small} init=swt_crf trainer.max_epochs=1 run_dir=a")
    assert "baseline.weight" in capsys.readouterr().out
    sign()[0].save("sign.png")
    monkeypatch.setattr(sys, "argv", ["", "a/best.ckpt", "sign.png"])
    runpy.run_path(str(ROOT / "docs/examples/own_potential.py"), run_name="__main__")
    weight, text = capsys.readouterr().out.split("\n", 1)
    assert float(weight.split()[1]) != 0 and "BREAD" in text.upper()

    # The file names the class in its config, but nothing may be imported on its word.
    for reopen in (scenetext_torch.load, SwtTask.load_from_checkpoint):
        with pytest.raises(scenetext_torch.InputError, match="baseline"):
            reopen("a/best.ckpt")
    with pytest.raises(SystemExit, match="baseline"):
        run("train", "resume=a/last.ckpt")
    potentials = {"baseline": example("own_potential")["SharedBaseline"]()}
    SwtTask.load_from_checkpoint("a/best.ckpt", potentials=potentials)
    assert potentials["baseline"].weight != 0
    run("train", f"resume=a/last.ckpt trainer.max_epochs=2 {own}")
    run("evaluate", f"checkpoint=a/best.ckpt data.test_scenes=1 {own}")


def test_a_frozen_detector_as_a_loss(context, capsys):
    model = example("sharpen")["main"](4)
    before, after = map(float, re.findall(r"loss \w+ (\S+)", capsys.readouterr().out))
    assert after < before
    torch.testing.assert_close(model.detector.state_dict(), context.state_dict(), atol=0, rtol=0)


def test_the_deblurring_example_learns_and_its_reading_loss_reaches_the_network():
    """How much that loss gains takes thousands of steps to show: see benchmarks/deblurring.py."""
    deblur = example("deblur")
    sharp, blurred, *_ = deblur["words"]("test", 16)
    plain, guided = (deblur["train"](weight, 21, 4)(blurred) for weight in (0, 3e-4))
    assert (plain - sharp).norm() < (blurred - sharp).norm() and not plain.equal(guided)


def test_the_crf_as_a_layer():
    alone, together = example("crf_layer")["main"]()
    assert alone < 0.8 and together > 0.92
