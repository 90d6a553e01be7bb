"""What other models build on: reading with gradients, plain tensors, and other backbones."""

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from torch.export import Dim

from scenetext_torch import InputError, load
from scenetext_torch.cli import main
from scenetext_torch.context.backbone import ContextNetwork, NetworkSettings
from scenetext_torch.context.encoders import EncoderName
from scenetext_torch.images import read_image
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.ops.geometry import quads_of, turn, warp
from scenetext_torch.ops.resampling import to_host_bytes
from scenetext_torch.reader.crops import CropBatch, RectifiedCrop
from scenetext_torch.reader.differentiable import normalised, sample_crops
from scenetext_torch.results.scene import words_of

TEXTS = ["FRESH", "BREAD", "DAKAR"]


@pytest.fixture(scope="module")
def signs(sign):
    image, boxes, _ = sign()
    quads = torch.from_numpy(quads_of(boxes))
    return torch.stack([read_image(image)] * 3) / 255, [quads, quads[:0], quads[1:2]]


def greedy(logits, alphabet):
    return "".join(alphabet[k] for k in logits.argmax(1).unique_consecutive())


@pytest.mark.parametrize("size", [0.4, 1, 2.4])
def test_crops_are_those_that_prediction_cuts(signs, size):
    quad = warp(quads_of([60, 20, 60 + 150 * size, 20 + 45 * size]), turn(0.1))
    (crop,) = sample_crops(signs[0][:1], [quad[None]], 1.25)
    cut = RectifiedCrop.cut(to_host_bytes(signs[0][0]), quad, 1.25)
    strip = CropBatch.of([cut]).pixels[0, :, :, : crop.shape[2]]
    assert (normalised(crop) - strip).abs().mean() < 0.01


def test_the_logits_spell_each_word_whatever_the_batch(context, signs):
    logits, lengths = context.read_logits(*signs)
    assert logits.shape == (4, lengths.max(), len(context.alphabet))
    assert [greedy(own, context.alphabet) for own in logits] == [*TEXTS, "BREAD"]
    alone = context.read_logits(signs[0][:1], signs[1][2:]).logits
    torch.testing.assert_close(alone[0], logits[1, : lengths[1]], atol=1e-3, rtol=1e-3)


def test_the_loss_is_ctc_and_its_gradient_that_of_finite_differences(signs):
    model, (batch, quads) = load().requires_grad_(False), signs
    texts = [["FRESH", "BROAD", "DAKAR"], [], ["BREAD"]]
    batch = (batch + 0.03 * torch.randn_like(batch)).requires_grad_()
    with torch.autocast("cpu"):
        losses = model.reading_loss(batch, quads, texts)
    logits, lengths = model.read_logits(batch, quads)
    spelling = torch.tensor([[model.alphabet.index(c) for c in "BROAD"]])
    scores = logits[1:2].log_softmax(2).transpose(0, 1)
    expected = torch.nn.functional.ctc_loss(scores, spelling, lengths[1:2], torch.tensor([5]))
    assert losses[1].item() == pytest.approx(5 * expected.item(), rel=1e-4)
    assert losses[[0, 2, 3]].max() < 1 < 5 < losses[1]
    (gradient,) = torch.autograd.grad(losses.sum(), batch)
    assert not gradient[1].any()
    step = 0.003 * gradient / gradient.norm()
    up, down = (model.reading_loss(batch + s, quads, texts).sum() for s in (step, -step))
    assert ((up - down) / 2).item() == pytest.approx((step * gradient).sum().item(), rel=0.1)


def test_no_words_give_no_losses(context):
    batch = torch.rand(1, 3, 20, 20, requires_grad=True)
    losses = context.reading_loss(batch, [torch.zeros(0, 4, 2)], [[]])
    losses.sum().backward()
    assert losses.shape == (0,) and not batch.grad.any()


@pytest.mark.parametrize(
    ("texts", "message"),
    [(["A"], "a list"), ([["A", "B"]], "a list"), ([["Ж"]], "Ж"), ([["long" * 9]], "too long")],
)
def test_texts_that_do_not_fit_are_refused(context, texts, message):
    with pytest.raises(InputError, match=message):
        context.reading_loss(torch.rand(1, 3, 40, 40), [[[5, 5, 30, 30]]], texts)


@pytest.mark.parametrize("name", ["context_crf", "swt_crf", "superpixel_crf"])
def test_pixels_may_overshoot_but_not_have_another_range(name, signs):
    model, batch = load(name), signs[0][:1, :, 30:110, 30:210]
    for wrong in (batch * 255, batch * 2 - 1, batch * torch.nan):
        with pytest.raises(InputError, match="from 0 to 1"):
            model(wrong)
    overshooting = batch * 1.3 - 0.15
    overshooting[0, :, 0, 0] = 1.7
    assert model(overshooting).text_map.max() > 0.5


def test_both_networks_pass_torch_export_with_free_sizes(context):
    free = {0: Dim("b"), 2: 32 * Dim("h"), 3: 32 * Dim("w")}, {0: Dim("b"), 3: 4 * Dim("w", min=3)}
    shapes = ((2, 3, 64, 96), (3, 3, 128, 64)), ((2, 3, 32, 64), (3, 3, 32, 100))
    for module, own, (first, other) in zip(
        (context.network, context.reader), free, shapes, strict=True
    ):
        program = torch.export.export(module, (torch.rand(first),), dynamic_shapes=(own,))
        batch = torch.rand(other)
        torch.testing.assert_close(program.module()(batch), module(batch))


def test_onnx_runtime_gives_the_same_values(context, signs, tmp_path):
    assert main(["export", "--out", str(tmp_path / "out")]) == 0
    paths = [tmp_path / "out" / name for name in ("detector.onnx", "reader.onnx")]
    detector, reader = map(onnxruntime.InferenceSession, paths)
    for images in (signs[0][:, :, :224, :416], signs[0][:1, :, 40:72, 40:72]):
        found = detector.run(None, {"images": images.numpy()})
        for own, expected in zip(found, context.network(images), strict=True):
            np.testing.assert_allclose(own, expected.detach(), atol=2e-3, rtol=1e-3)
    facts = reader.get_modelmeta().custom_metadata_map
    (crop,) = sample_crops(signs[0][:1], [signs[1][2].numpy()], float(facts["stretch"]))
    logits = torch.from_numpy(reader.run(["letters"], {"crops": crop[None].numpy()})[0])
    expected = context.read_logits(signs[0][:1], signs[1][2:]).logits
    torch.testing.assert_close(logits, expected, atol=2e-3, rtol=1e-3)
    assert greedy(logits[0], facts["alphabet"].split("\n")) == "BREAD"
    assert not any(b"backbone.py" in path.read_bytes() for path in paths)
    assert main(["export", "--out", str(tmp_path), "--model", "swt_crf"]) == 2


@pytest.mark.parametrize("name", EncoderName.__value__.__args__)
def test_each_backbone_gives_the_same_kind_of_maps(name):
    maps = ContextNetwork(NetworkSettings(encoder=name)).eval()(torch.rand(1, 3, 50, 70))
    assert [own.shape[1:] for own in maps] == [(1, 64, 96), (3, 32, 48), (3, 16, 24), (32, 16, 24)]


def test_a_pretrained_backbone_trains_and_loads_without_its_file(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    name = torchvision.models.ResNet18_Weights.DEFAULT.url.rpartition("/")[2]
    (tmp_path / "torch/hub/checkpoints").mkdir(parents=True)
    published = torchvision.models.resnet18().state_dict()
    torch.save(published, file := tmp_path / "torch/hub/checkpoints" / name)
    short = "network.steps=1 network.batch_size=2 epochs=0 scenes.style.height=64".split()
    options = " ".join(f"model.training.{option}" for option in short)
    data = "data.validation_scenes=1 data.style.height=64 data.style.width=64 data.style.largest=20"
    run("train", f"model=context_crf model/backbone=resnet18 {options} {data} run_dir=a")
    file.unlink()
    learned = load("a/weights.pt").network.down[3][0][1].conv2.weight
    assert 0 < (learned - published["layer4.1.conv2.weight"]).abs().max() < 0.01


@pytest.mark.parametrize("name", ["context_crf", "swt_crf"])
def test_the_words_are_those_of_prediction_with_gradients(name, signs):
    model, batch = load(name), signs[0].clone()
    batch[1], batch[2] = 0.5, batch[2].roll(12, 2)
    batch = (batch + 0.02 * torch.randn_like(batch)).clamp(0, 1).requires_grad_()
    with torch.autocast("cpu"):
        words = model(batch).words
    # `predict` would round these floats to bytes first, and so see another image.
    lines = model.detect([*map(model.prepare, batch.detach())], DetectOptions(0, read=False))
    scenes = [words_of(own) for own in lines]
    counts = words.image.bincount(minlength=3).tolist()
    assert [*map(len, scenes)] == counts if name == "swt_crf" else counts[0] > len(scenes[0])
    assert counts[1] == 0
    assert len(scenes[0]) >= 3 and len(words.features) == len(words.logits)
    for index, scene in enumerate(scenes):
        for word in scene:
            away = (words.quads - torch.tensor(word.quad)).abs().amax((1, 2))
            there = words.logits[(away <= 0.51) & (words.image == index)]
            assert pytest.approx(word.confidence, abs=1e-3) in there.sigmoid().tolist()
    for value in (words.logits, words.features):
        inputs = batch, model.potentials.get_parameter(next(model.potentials.named_parameters())[0])
        pixels, weight = torch.autograd.grad(value.square().sum(), inputs, retain_graph=True)
        assert pixels.isfinite().all() and pixels[0].any() and weight.any()


@pytest.mark.parametrize("name", ["context_crf", "swt_crf"])
def test_a_blank_batch_has_no_words_and_still_a_gradient(name, signs):
    model, batch = load(name), torch.full((2, 3, 64, 64), 0.5, requires_grad=True)
    words, others = model(batch).words, model(signs[0][:1]).words
    assert words.quads.shape == (0, 4, 2) and words.features.shape == (0, others.features.shape[1])
    words.logits.sum().backward()


@pytest.mark.parametrize("name", ["context_crf", "swt_crf", "superpixel_crf"])
def test_torch_compile_gives_the_same_output(name, signs):
    graphs = []

    def backend(graph, _):
        graphs.append(graph.code)
        return graph

    model, batch = load(name), signs[0][:2, :, 30:110, 30:210]
    compiled, plain = torch.compile(model, backend=backend)(batch), model(batch)
    torch.testing.assert_close(vars(compiled), vars(plain))
    assert (name == "context_crf") == any(code.count("conv2d(") > 10 for code in graphs)
