import os
from pathlib import Path

import pytest
import torch

from scenetext_torch import InputError, load
from scenetext_torch.models.checkpoint import MODELS, SHIPPED, build, save


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_loads_whole(tmp_path, name):
    model = load(name)
    save(model, tmp_path / "a=1.ckpt")
    loaded = load(tmp_path / "a=1.ckpt")
    assert loaded.settings == model.settings and not loaded.training
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_the_shipped_weights_fit_their_limit():
    assert 1e6 < sum(path.stat().st_size for path in SHIPPED.iterdir()) < 20e6


def test_each_bad_file_gets_its_message(tmp_path):
    class Runs:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    good = (SHIPPED / "superpixel_crf.pt").read_bytes()
    (tmp_path / "truncated").write_bytes(good[: len(good) // 2])
    (tmp_path / "text").write_text("hello")
    torch.save({"weight": torch.ones(1)}, tmp_path / "foreign")
    torch.save(Runs(), tmp_path / "code")
    torch.save({"scenetext_torch": {"format": 2}}, tmp_path / "newer")
    messages = {"truncated": "truncated or", "newer": "upgrade", "absent": "neither"}
    for name in ("truncated", "text", "foreign", "code", "newer", "absent"):
        with pytest.raises(InputError, match=messages.get(name, "not a scenetext_torch")):
            load(tmp_path / name)
    assert not Path(tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "settings", [{"round": 1}, {"rounds": "two"}, {"rounds": 1.5}, {"inference": {"damping": 2}}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=r"round|damping"):
        build("swt_crf", settings)
