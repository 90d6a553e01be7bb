"""These run on CUDA where there is one, and always once on the simulated device."""

import json
import os
import subprocess
import sys

import pytest
import torch

from scenetext_torch import load
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.evaluation.runner import evaluate
from scenetext_torch.images import read_image
from scenetext_torch.inference.checkpoint import MODELS
from scenetext_torch.metrics import WordScore
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.training.datamodule import RenderedDataModule
from scenetext_torch.training.trainer import Trainers
from tests.devices import simulated

SIMULATING = "SCENETEXT_SIMULATE" in os.environ
SCENES = [
    RenderedScenes(Renderer(Style(160 + 23 * k, 420 - 17 * k, 16, 50)), "test", 12)[k]
    for k in range(12 if SIMULATING or torch.cuda.is_available() else 0)
]
counted = pytest.mark.skipif(not SIMULATING, reason="only the simulated device counts transfers")


@pytest.fixture(scope="module")
def device():
    if not (SIMULATING or torch.cuda.is_available()):
        pytest.skip("needs a GPU")
    # TF32 changes a doubtful letter now and then, and on a dozen scenes one word is over 0.005.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield simulated.install() if SIMULATING else torch.device("cuda", 0)


@pytest.mark.skipif(SIMULATING, reason="this is that process")
def test_this_file_on_the_simulated_device():
    call = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    environment = os.environ | {"SCENETEXT_SIMULATE": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(call, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0 and "passed, 1 skipped" in done.stdout, done.stdout


def test_tensors_of_any_kind_and_layout_come_back_the_same(device):
    table = torch.randn(3, 5)
    parts = [
        table > 0,
        table.T,
        table[:1, 2],
        table[:0].long(),
        table.long().sum(),
        table.short(),
    ]
    there = to_device(parts, device)
    assert all(part.device == device for part in there)
    torch.testing.assert_close(to_device(there, HOST), parts, atol=0, rtol=0)
    with pytest.raises(RuntimeError, match=r"two devices|same device"):
        there[1] + parts[1]


@counted
def test_the_simulated_device_refuses_float64_and_the_metrics_need_none(device):
    with pytest.raises(TypeError, match="float64"):
        torch.ones(1).to(device).double()
    score, words = WordScore("iou").to(device), SCENES[0].truth.words
    score.update(words, words)
    assert score.compute()["f"].item() == 1


@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_gives_the_same_figures(device, name):
    data = RenderedDataModule(batch_size=8)
    data.read = lambda split: SCENES
    here, there = (
        evaluate(
            load(name), data, "test", Trainers({"accelerator": kind, "devices": 1}).for_scoring()
        )
        for kind in ("cpu", "gpu")
    )
    assert max(figures["f"] for figures in here.metrics.values()) > 0.3
    for protocol, figures in here.metrics.items():
        assert there.metrics[protocol] == pytest.approx(figures, abs=0.005)


@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_gives_the_same_gradients(device, name, sign):
    def gradients(model):
        batch = torch.stack([read_image(sign()[0]), read_image(sign(font=30)[0])]) / 255
        batch = (batch + 0.02 * torch.rand(batch.shape, generator=torch.manual_seed(0))).clamp(0, 1)
        batch = batch.to(model.device).requires_grad_()
        model(batch).text_map.square().mean().backward()
        reached = [w.grad for w in (batch, *model.parameters()) if w.grad is not None]
        return torch.cat([gradient.flatten().cpu() for gradient in reached])

    there, here = gradients(load(name, device)), gradients(load(name))
    assert (here - there).norm() < 0.02 * here.norm()


def test_a_gpu_gives_the_same_reading_loss_and_words(device, sign):
    image, boxes, _ = sign()

    def values(model):
        batch = (read_image(image)[None] / 255).to(model.device).requires_grad_()
        losses = model.reading_loss(batch, [boxes], [["FRESH", "BROAD", "DAKAR"]])
        words = model(batch).words
        assert all(own.device == batch.device for own in words)
        gradient = torch.autograd.grad(losses.sum(), batch)[0]
        return [own.detach().cpu() for own in (losses, gradient.norm(), *words)]

    torch.testing.assert_close(values(load(device=device)), values(load()), atol=0.02, rtol=0.02)


@torch.no_grad()
def test_pictures_that_share_a_pass_get_the_maps_that_they_have_alone(device):
    sizes = (1, 1), (32, 32), (33, 200), (150, 40), (97, 97), (64, 64), (8, 3000)
    pictures = [torch.rand(3, *size) for size in sizes]
    network, alone, passes = load(device=device).network, load().network, []
    network.register_forward_hook(lambda *_: passes.append(1))
    together = to_device(network.each(to_device(pictures, device)), HOST)
    assert len(passes) == 2
    for picture, seen in zip(pictures, together, strict=True):
        torch.testing.assert_close(seen, alone(picture[None]), atol=2e-3, rtol=1e-3)


def test_batches_side_by_side_give_the_words_of_the_host(device, context, sign, monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    images = [sign(size=(480 + 37 * k, 300 - 11 * k), font=52 - 9 * k)[0] for k in range(5)]
    there = load(device=device).predict(images, masks=True, batch_size=2)
    for scene, here in zip(there, context.predict(images, masks=True, batch_size=1), strict=True):
        assert scene.text == here.text != "" and (scene.mask != here.mask).mean() < 1e-4


@counted
@pytest.mark.parametrize("name", ["context_crf", "swt_crf"])
def test_a_larger_batch_takes_no_more_transfers(device, name, sign, monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 1)  # More would halve the batch.
    words = [("FRESH", 20, 20), ("BREAD", 150, 100)]
    small = sign([("Bookshelf", 300, 200)], size=(700, 450), font=9)[0]
    images = [read_image(sign(words, size=(340 + 9 * k, 170 + 14 * k))[0]) for k in range(4)]
    model, counts = load(name, device), []
    for batch in ([small], [small, *images], [small, *images] * 3):  # The first only warms up.
        simulated.COUNTS.clear()
        scenes = model.predict(batch, masks=True, batch_size=len(batch))
        counts.append({kind: simulated.COUNTS[kind] for kind in ("up", "down", "waits")})
    assert scenes[-1].text == "FRESH\nBREAD" and scenes[-1].mask.any()
    assert counts[1] == counts[2] and 0 < counts[2]["up"] + counts[2]["down"] <= 45


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("swt_crf", ""),
        ("superpixel_crf", "context.refit=true context.stumps=3 context.pixels=500"),
        ("context_crf", "steps_per_epoch=1 batch_size=1 reader.steps=1 network.steps=1"),
    ],
)
def test_training_on_a_gpu(device, run, tmp_path, name, short):
    options = " ".join(f"model.training.{option}" for option in f"epochs=1 {short}".split())
    scenes = "data.training_scenes=2 data.validation_scenes=1 data.style.height=192"
    start = f"init={name}" if name == "context_crf" else ""
    run("train", f"model={name} {start} {options} {scenes} trainer.accelerator=gpu run_dir=a")
    trained, untrained = load(tmp_path / "a/last.ckpt"), load(name)
    assert trained.named_weights() != untrained.named_weights()
    assert all(weight.isfinite().all() for weight in trained.parameters())
    assert json.loads((tmp_path / "a/metrics.json").read_text())
