import copy
import os
from pathlib import Path

import pytest
import torch
from torchvision.transforms.functional import to_tensor

from scenetext_torch import InputError, load
from scenetext_torch.inference.checkpoint import MODELS, SHIPPED, build, save
from scenetext_torch.inference.migrations import FORMAT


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
    torch.save({"scenetext_torch": {"format": FORMAT + 1}}, tmp_path / "newer")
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


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_an_ordinary_submodule(tmp_path, sign, name):
    batch = to_tensor(sign([("HOUSE", 8, 0)], size=(190, 64))[0])[None]
    owner = torch.nn.Sequential(load(name)).requires_grad_(False)
    expected = owner(batch).text_map
    assert expected.max() > 0.5
    torch.save(owner, tmp_path / "whole.pt")
    rebuilt = torch.nn.Sequential(build(name, owner[0].plain_settings()))
    rebuilt.load_state_dict(owner.state_dict())
    pickled = torch.load(tmp_path / "whole.pt", weights_only=False)
    twins = {
        torch.float32: pickled,
        torch.float64: rebuilt,
        torch.half: copy.deepcopy(owner).train(),
    }
    for dtype, twin in twins.items():
        twin.to(dtype)
        pixels = batch.to(dtype, copy=True).requires_grad_()
        with torch.autocast("cpu"):
            text_map = twin(pixels).text_map
        assert (text_map - expected).abs().mean() < 2e-3
        assert torch.autograd.grad(text_map.sum(), pixels)[0].any()


def test_loading_leaves_the_random_numbers_alone():
    state = torch.get_rng_state()
    load()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("place", [0, 0.3, 0.5, 0.999])
def test_a_zeroed_stretch_is_noticed(tmp_path, place):
    data = bytearray((SHIPPED / "context_crf.pt").read_bytes())
    start = int(place * (len(data) - 65536))
    data[start : start + 65536] = bytes(65536)
    (tmp_path / "a.pt").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "a.pt")
