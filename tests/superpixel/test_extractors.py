import copy

import numpy as np
import pytest
from torchvision.transforms.functional import to_tensor

import scenetext_torch


@pytest.fixture(scope="module", params=["superpixel_crf", "context_crf"])
def model(request):
    return scenetext_torch.load(request.param)


@pytest.mark.parametrize("colours", [{}, {"paper": (120, 20, 30), "colour": (250, 250, 220)}])
def test_strokes_in_either_polarity(model, sign, colours):
    image, _, ink = sign([("Bakery", 6, -2)], size=(180, 64), **colours)
    (mask,), ink = model.extract([image]), np.array(ink)
    assert (mask & ink).sum() / (mask | ink).sum() > 0.8


def test_a_mask_does_not_depend_on_its_batch(model, sign):
    noise = np.random.default_rng(0).integers(0, 256, (21, 33, 3), dtype=np.uint8)
    crops = [
        sign([("Open", 4, 0)], size=(140, 66))[0],
        noise,
        sign([("9", 4, 0)], size=(40, 60))[0],
    ]
    for together, crop in zip(model.extract(crops), crops, strict=True):
        assert (together == model.extract(crop)[0]).all()


@pytest.mark.parametrize("shape", [(1, 1), (30, 90), (1, 3000), (3000, 2), (700, 600)])
def test_a_flat_crop_has_no_strokes(model, shape):
    (mask,) = model.extract(np.full(shape, 90, np.uint8))
    assert mask.shape == shape and not mask.any()


@pytest.mark.parametrize("flat", [False, True])
def test_marginals_have_finite_gradients(model, sign, flat):
    model = copy.deepcopy(model)
    crop = to_tensor(sign([] if flat else [("Up", 4, 0)], size=(80, 64))[0]).requires_grad_()
    model.stroke_marginals([crop])[0].sum().backward()
    gradients = [crop.grad, model.superpixel_potentials.unary_theta.grad]
    assert all(g.isfinite().all() and (flat or g.any()) for g in gradients)


def test_calling_the_extractor_gives_its_marginals(extractor, sign):
    image, _, ink = sign([("Up", 4, 0)], size=(80, 64))
    text_map = extractor(to_tensor(image)[None]).text_map
    assert ((text_map[0] > 0.5) == to_tensor(ink)).float().mean() > 0.95
