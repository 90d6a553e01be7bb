import copy

import pytest
import torch
from torch.overrides import TorchFunctionMode

import scenetext_torch
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.models.checkpoint import MODELS
from scenetext_torch.training.data import Data
from scenetext_torch.training.evaluation import evaluate

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SCENES = RenderedScenes(Renderer(Style(192, 256, 14, 50)), "test", 24)
FACTORIES = {
    getattr(torch, name)
    for name in "tensor as_tensor zeros ones empty full arange linspace eye rand randn".split()
}


class WithoutDefaultDevice(TorchFunctionMode):
    """A tensor that names no device lands on `meta`, where any use of it fails."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in FACTORIES:
            kwargs.setdefault("device", "meta")
        return function(*args, **kwargs)


def gradients(model):
    batch = (torch.stack([SCENES[k].image for k in range(2)]) / 255).to(model.device)
    model(batch.requires_grad_()).text_map.square().mean().backward()
    return [w.grad.flatten().cpu() for w in (batch, *model.parameters()) if w.grad is not None]


@pytest.mark.parametrize("name", MODELS)
def test_no_tensor_is_made_on_the_default_device(name, sign, extractor, monkeypatch):
    model, image = scenetext_torch.load(name), sign()[0]
    monkeypatch.setattr("scenetext_torch.models.checkpoint.shipped_extractor", lambda _: extractor)
    with WithoutDefaultDevice():
        assert torch.zeros(1).is_meta
        mask = (
            model.predict(image, masks=True)[0].mask
            if hasattr(model, "predict")
            else model.extract(image)[0]
        )
        assert mask.any() and gradients(model)[0].any()


@needs_gpu
@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_gives_the_same_figures(name):
    data = Data({"name": "rendered", "batch_size": 8, "workers": 0})
    here, there = (
        evaluate(scenetext_torch.load(name), data, SCENES, {"accelerator": kind, "devices": 1})
        for kind in ("cpu", "gpu")
    )
    for protocol, figures in here.figures.items():
        assert there.figures[protocol] == pytest.approx(figures, abs=0.005)


@needs_gpu
@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_gives_the_same_gradients(name):
    model = scenetext_torch.load(name)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        there, here = (torch.cat(gradients(m)) for m in (copy.deepcopy(model).cuda(), model))
    assert (here - there).norm() < 0.02 * here.norm()
