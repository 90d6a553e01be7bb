import pytest
import torch
from torch.overrides import TorchFunctionMode

import scenetext_torch
from scenetext_torch.images import read_image
from scenetext_torch.inference.checkpoint import MODELS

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


@pytest.mark.parametrize("name", MODELS)
def test_no_tensor_is_made_on_the_default_device(name, sign, extractor, monkeypatch):
    model, image = scenetext_torch.load(name), sign()[0]
    monkeypatch.setattr("scenetext_torch.swt.model._shipped_extractor", lambda _: extractor)
    with WithoutDefaultDevice():
        assert torch.zeros(1).is_meta
        mask = (
            model.predict(image, masks=True)[0].mask
            if hasattr(model, "predict")
            else model.extract(image)[0]
        )
        batch = (read_image(image)[None] / 255).requires_grad_()
        model(batch).text_map.square().mean().backward()
        assert mask.any() and batch.grad.any()
