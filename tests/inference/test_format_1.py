"""Commit 4fdbb15 wrote the files in `format_1/`: see the README there."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.ops import box_iou

from scenetext_torch import load
from scenetext_torch.detection import pool
from scenetext_torch.inference.checkpoint import MODELS, restore
from scenetext_torch.inference.migrations import HEADER, migrate
from scenetext_torch.training.context_task import ContextTask
from scenetext_torch.training.superpixel_task import SuperpixelTask
from scenetext_torch.training.swt_task import SwtTask

KEPT = Path(__file__).parent / "format_1"
TASKS = {"swt_crf": SwtTask, "superpixel_crf": SuperpixelTask, "context_crf": ContextTask}
CUTS = {f"model.decisions.{name}" for name in ("support", "link", "word_gap")}
"""These become a setting and the biases of perceptrons, which the test of the words checks."""
CONFIDENCES = "model.unread.", "model.after_reading."
"""The word CRF takes their place."""


def unpack(name, folder):
    (folder / name).mkdir()
    (folder / name / "last.ckpt").write_bytes(
        lzma.decompress((KEPT / f"{name}.ckpt.xz").read_bytes())
    )
    return folder / name / "last.ckpt"


def test_a_checkpoint_of_format_1_gives_what_it_gave():
    mask = load(KEPT / "superpixel_crf.pt").extract(KEPT / "crop.png")[0]
    assert (mask == np.array(Image.open(KEPT / "mask.png"))).mean() > 0.999


@pytest.mark.parametrize("name", MODELS)
def test_the_shipped_models_keep_their_settings_and_tensors(name):
    kept = json.loads((KEPT / "layouts.json").read_text("utf-8"))[name]
    header = {"format": 1, "model": name, "settings": kept["settings"]}
    stored = {f"model.{key}": torch.zeros(shape) for key, shape in kept["shapes"].items()}
    contents = migrate({HEADER: header, "state_dict": dict(stored)})
    state = restore(contents, name, None).state_dict()
    shapes = {f"model.{key}": tensor.shape for key, tensor in state.items()}
    assert shapes == {key: tensor.shape for key, tensor in contents["state_dict"].items()}
    kept = (key for key in stored if key not in CUTS and not key.startswith(CONFIDENCES))
    assert all(shapes[key] == stored[key].shape for key in kept)


def suppression_by_any_rival(candidates, most_iou):
    """That release's fault: a suppressed candidate still suppressed others."""
    rivals = box_iou(candidates.boxes, candidates.boxes) > most_iou
    return ~(rivals & (candidates.distance < candidates.distance[:, None])).any(1)


def old_and_new_words(name, folder):
    old = json.loads((KEPT / "words.json").read_text("utf-8"))[name]
    return old, load(unpack(name, folder)).predict(KEPT / "scene.jpg")[0].words


@pytest.mark.parametrize("mended", [False, True])
def test_swt_crf_gives_the_words_that_it_gave(mended, tmp_path, monkeypatch):
    """The mended suppression keeps more candidates, which moves the confidence."""
    if not mended:
        monkeypatch.setattr(pool, "non_maximum_suppression", suppression_by_any_rival)
    expected, words = old_and_new_words("swt_crf", tmp_path)
    assert [word.text for word in words] == [word["text"] for word in expected] != []
    for word, old in zip(words, expected, strict=True):
        assert word.box == pytest.approx(old["box"], abs=1)
        assert mended or word.confidence == pytest.approx(old["confidence"], abs=5e-3)


def test_context_crf_keeps_the_words_that_it_was_sure_of(tmp_path):
    """The word CRF decides the doubtful ones anew."""
    expected, words = old_and_new_words("context_crf", tmp_path)
    sure, boxes = (
        [old for old in expected if old["confidence"] > 0.8],
        {w.text: w.box for w in words},
    )
    assert len(sure) == 9 and len(words) == pytest.approx(len(expected), abs=2)
    for old in sure:
        assert boxes[old["text"]] == pytest.approx(old["box"], abs=3)


@pytest.mark.parametrize("name", MODELS)
def test_a_run_opens_as_a_task_and_resumes(name, tmp_path, run):
    """The config in swt_crf's names `os.abort` as its optimiser, which that release ignored."""
    path = unpack(name, tmp_path)
    before = torch.load(path, weights_only=True)
    assert before[HEADER]["format"] == 1
    assert (
        TASKS[name].load_from_checkpoint(path).model.named_weights() == load(path).named_weights()
    )
    weights = load(path).named_weights()

    run("train", f"resume={path} trainer.max_epochs=3")
    after = torch.load(path, weights_only=True)
    assert after["global_step"] == 3 * before["global_step"]
    steps = [
        max(s["step"] for s in c["optimizer_states"][0]["state"].values()) for c in (before, after)
    ]
    assert steps[1] == 3 * steps[0] and load(path).named_weights() != weights
