"""The library leaves the process that imports it as it found it, and works in any such process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
import torch

from scenetext_torch import load
from scenetext_torch.images import read_image
from scenetext_torch.ops.threads import device_turn

ROOT = Path(__file__).parents[1]


def python(*arguments, **environment):
    clean = {
        k: v for k, v in os.environ.items() if not k.startswith(("KMP_", "LD_LIBRARY", "OMP_"))
    }
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=clean | environment,
        capture_output=True,
        timeout=150,
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_the_environment_and_pillow_stay_as_they_were_and_forks_work(sign, tmp_path):
    sign()[0].save(tmp_path / "a.png")
    program = """
import multiprocessing, os, sys, torch
from PIL import Image
torch.set_num_threads(2)
Image.MAX_IMAGE_PIXELS, before = 10**6, dict(os.environ)
import scenetext_torch
model = scenetext_torch.load()
def count(path):
    return len(model.predict([path] * 2, masks=True)[0].words)
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(count, sys.argv[1:]).get(60), count(sys.argv[1]))
changed = set(os.environ.items()) ^ set(before.items())
print(changed, Image.MAX_IMAGE_PIXELS, torch.get_num_threads())
"""
    assert python("-c", program, tmp_path / "a.png") == "3 3\n3 3\nset() 1000000 2\n"


def test_a_thread_can_predict_after_the_main_one_has_ended(sign, tmp_path):
    sign()[0].save(tmp_path / "a.png")
    program = """
import sys, threading, scenetext_torch
model = scenetext_torch.load()
def count(copies):
    return [len(scene.words) for scene in model.predict(sys.argv[1:] * copies, masks=True)]
def late():
    threading.main_thread().join()
    print(count(1), count(2))
threading.Thread(target=late).start()
"""
    assert python("-c", program, tmp_path / "a.png", OMP_NUM_THREADS="2") == "[3] [3, 3]\n"


@pytest.mark.parametrize("name", ["context_crf", "swt_crf"])
def test_a_default_type_of_float64_changes_nothing(name, sign):
    image = sign()[0]
    (expected,) = load(name).predict(image, masks=True)
    torch.set_default_dtype(torch.float64)
    try:
        model = load(name)
        (scene,) = model.predict(image, masks=True)
        text_map = model(read_image(image)[None] / 255).text_map
    finally:
        torch.set_default_dtype(torch.float32)
    assert [(w.text, w.box) for w in scene.words] == [(w.text, w.box) for w in expected.words]
    assert (scene.mask != expected.mask).mean() < 1e-4 and text_map.max() > 0.5


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "loops.py").write_text(
        "from scenetext_torch.ops.compiled import compiled\nprint(compiled(lambda x: x + 1)(1))"
    )
    blocked = str(tmp_path / "loops.py/cache")
    assert python(tmp_path / "loops.py", XDG_CACHE_HOME=blocked, PYTHONPATH=str(ROOT)) == "2\n"
    assert [path.name for path in tmp_path.rglob("*")] == ["loops.py"]


def test_an_ascii_locale_still_trains_and_gets_utf_8(tmp_path):
    small = "data.training_scenes=2 data.validation_scenes=1 trainer.max_epochs=1".split()
    ascii_only = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "OMP_NUM_THREADS": "1",
    }
    assert "η_p pairwise_weight" in python(
        ROOT / "train.py", *small, f"run_dir={tmp_path}", **ascii_only
    )


def test_threads_take_turns_on_mps():
    def enters(kind):
        with device_turn(torch.device(kind)):
            return True

    with ThreadPoolExecutor(2) as threads:
        with device_turn(torch.device("mps")):
            waiting = threads.submit(enters, "mps")
            assert threads.submit(enters, "cpu").result() and not wait([waiting], 0.1).done
        assert waiting.result()
