import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import scenetext_torch
from scenetext_torch.training.swt_task import SwtTask

ROOT = Path(__file__).parents[2]
SMALL = "data.training_scenes=6 data.validation_scenes=3 trainer.enable_progress_bar=false"


def read(path):
    return torch.load(path, weights_only=True)


def test_train_resume_and_evaluate(run, capsys, tmp_path):
    run("train", f"{SMALL} trainer.max_epochs=2 run_dir=a")
    assert "η_p pairwise_weight" in capsys.readouterr().out
    assert len(list((tmp_path / "a/pictures").iterdir())) == 3
    logged = EventAccumulator("a/logs/version_0").Reload().Tags()
    header = (tmp_path / "a/logs/version_0/metrics.csv").read_text("utf-8").partition("\n")[0]
    for name in ("loss", "validation_f", "weights/pairwise_weight"):
        assert name in logged["scalars"] and name in header
    assert len(logged["images"]) == 3 and "seed: 0" in (tmp_path / "a/config.yaml").read_text()
    model = scenetext_torch.load("a/best.ckpt")
    assert model.potentials.weight("unary_weight") != 1
    assert (
        SwtTask.load_from_checkpoint("a/best.ckpt").model.named_weights() == model.named_weights()
    )

    run(
        "evaluate",
        "checkpoint=a/best.ckpt split=validation data.validation_scenes=3 data.workers=1 run_dir=e",
    )
    trained, scored = (json.loads((tmp_path / f"{d}/metrics.json").read_text()) for d in "ae")
    assert scored == trained and scored["deteval"]["f"] > 0

    with pytest.raises(SystemExit, match="earlier run"):
        run("train", f"{SMALL} run_dir=a")
    with pytest.raises(SystemExit, match="keeps its own data"):
        run("train", "resume=a/last.ckpt data=icdar2003")
    run("train", "resume=a/last.ckpt trainer.max_epochs=3")
    assert read("a/last.ckpt")["global_step"] == 3 * 2  # Six scenes make two batches.


def test_the_extractor_repeats_with_its_seed_and_stops_on_a_small_gradient(run):
    options = f"{SMALL} model=superpixel_crf model.training.gradient_tolerance=9"
    run("train", f"-m {options} seed=0,0,1 run_dir=sweep")
    runs = [read(f"sweep/{job}/last.ckpt") for job in range(3)]
    assert [checkpoint["epoch"] for checkpoint in runs] == [0, 0, 0]
    first, again, other = (r["state_dict"]["model.superpixel_potentials.unary_theta"] for r in runs)
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_fine_tuning_on_a_folder_of_word_boxes(run, sign, tmp_path):
    (tmp_path / "mine").mkdir()
    for index in range(4):
        image, boxes, _ = sign(font=30 + 5 * index)
        image.save(tmp_path / f"mine/{index}.png")
        (tmp_path / f"mine/gt_{index}.txt").write_text("\n".join(str(box)[1:-1] for box in boxes))
    short = "trainer.max_epochs=1 model.training.steps_per_epoch=2 model.training.batch_size=1"
    run("train", f"model=context_crf init=context_crf data=folder data.root=mine {short} run_dir=a")
    assert json.loads((tmp_path / "a/metrics.json").read_text())["iou"]["f"] == 1
    before, after = (
        scenetext_torch.load(n).network.stem[0].weight for n in ("context_crf", "a/best.ckpt")
    )
    assert not torch.equal(before, after)


def test_context_crf_from_random_weights(run):
    short = (
        "reader.steps=2 reader.batch_size=2 network.steps=2 network.batch_size=2 "
        "steps_per_epoch=1 batch_size=1 fixed_network_epochs=1"
    )
    options = " ".join(f"model.training.{option}" for option in short.split())
    run("train", f"{SMALL} model=context_crf {options} trainer.max_epochs=2 run_dir=a")
    assert read("a/network.ckpt")["global_step"] == read("a/last.ckpt")["global_step"] == 2
    assert read("a/reader.ckpt")["global_step"] == 2


def test_adding_characters_keeps_what_the_reader_knew(run, sign, context):
    short = "model.training.reader.steps=2 model.training.reader.learning_rate=0.0001"
    short += " model.training.reader.language_samples=300"
    run("train", f"{SMALL} experiment=reader {short} added='ðþ' run_dir=a")
    model = scenetext_torch.load("a/best.ckpt")
    assert model.settings.alphabet == context.settings.alphabet + "ðþ"
    assert model.predict(sign()[0])[0].text == "FRESH BREAD\nDAKAR"
    assert not torch.equal(model.reader.boxes.weight, context.reader.boxes.weight)
    torch.testing.assert_close(model.network.state_dict(), context.network.state_dict())


@pytest.mark.parametrize(
    ("program", "overrides", "message"),
    [
        ("train", "data=icdar2003", r"(?s)no folder data/icdar2003.*Get it from.*SceneTrialTrain"),
        ("train", "data=folder", "data.root"),
        ("train", "model.training.loss=hinge", "model.training.loss cannot be 'hinge'"),
        ("train", "init=superpixel_crf", "model=superpixel_crf"),
        ("train", "resume=swt_crf", "init="),
        ("train", "experiment=reader added='字'", "no font has 字"),
        ("train", "+potentials.a._target_=nowhere.A", "cannot make potentials.a"),
        ("evaluate", "split=all", "split cannot be 'all'"),
        ("evaluate", "trainer.accelerator=abacus", "abacus"),
    ],
)
def test_mistakes_get_a_message(run, program, overrides, message):
    with pytest.raises(SystemExit, match=message):
        run(program, overrides)


def test_a_mistyped_override_is_short(tmp_path):
    call = [sys.executable, ROOT / "train.py", "trainer.max_epoch=3"]
    result = subprocess.run(call, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert result.returncode == 1 and "max_epoch" in result.stderr
    assert "Traceback" not in result.stderr
