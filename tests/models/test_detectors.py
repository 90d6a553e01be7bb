import copy
import subprocess
import sys

import numpy as np
import pytest
import torch

import scenetext_torch
from scenetext_torch import InputError
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.geometry import overlaps


@pytest.fixture(scope="module", params=["swt_crf", "context_crf"])
def model(request):
    return scenetext_torch.load(request.param)


def boxes(scene):
    return np.array([word.box for word in scene.words]).reshape(-1, 4)


@pytest.mark.parametrize("colours", [{}, {"paper": (30, 60, 30), "colour": (250, 250, 120)}])
def test_it_finds_and_spells_a_sign_in_either_polarity(model, sign, colours):
    image, true, _ = sign(**colours)
    (scene,) = model.predict([image])
    assert scene.text.upper() == "FRESH BREAD\nDAKAR"
    assert overlaps(boxes(scene), np.array(true)).diagonal().min() > 0.8
    assert [len(word.characters) for word in scene.words] == [5, 5, 5]
    assert scene.draw().size == image.size
    assert model.predict(image, threshold=1)[0].words == ()


def test_masks_are_the_strokes_at_full_resolution(model, sign):
    image, _, ink = sign()
    mask, ink = model.predict(image, masks=True)[0].mask, np.array(ink)
    assert mask.dtype == bool and (mask & ink).sum() / (mask | ink).sum() > 0.8


def test_a_result_does_not_depend_on_its_batch(model, sign):
    images = [
        sign()[0],
        np.zeros((50, 70, 3), np.uint8),
        sign([("HOUSE", 9, 9)], size=(200, 300))[0],
    ]
    for together, image in zip(model.predict(images), images, strict=True):
        (alone,) = model.predict([image])
        assert (together.text, boxes(together).tolist()) == (alone.text, boxes(alone).tolist())
        sure = [[word.confidence for word in scene.words] for scene in (together, alone)]
        assert sure[0] == pytest.approx(sure[1], abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (240, 320)])
def test_blank_images_have_no_words(model, shape):
    (scene,) = model.predict(np.full(shape, 200, np.uint8), masks=True)
    assert scene.lines == () and scene.mask.shape == shape and not scene.mask.any()


def test_a_bad_file_ends_predict_but_not_stream(model, sign):
    with pytest.raises(InputError, match=r"nowhere\.jpg"):
        model.predict(["nowhere.jpg"])
    bad, good = model.stream(["nowhere.jpg", sign()[0]])
    assert set(bad.to_dict()) == {"image", "error"} and len(good.words) == 3


def test_the_text_maps_gradient_reaches_the_pixels_and_each_weight(model):
    model = copy.deepcopy(model)
    # Cluttered scenes, so that eqs. 5 and 6 both have something to say.
    scenes = list(RenderedScenes(Renderer(Style(192, 256, 14, 50)), "test", 4))
    batch = (torch.stack([scene.image for scene in scenes]) / 255).requires_grad_()
    ink = torch.tensor(np.stack([scene.truth.mask for scene in scenes]))[:, None]
    text_map = model(batch).text_map
    assert text_map.shape == ink.shape and text_map[ink > 0].mean() > 10 * text_map[ink == 0].mean()
    (text_map - ink).square().mean().backward()
    for name, tensor in {"pixels": batch, **model.potentials.log_weights}.items():
        assert tensor.grad.isfinite().all() and tensor.grad.abs().max() > 0, name


def test_autocast_changes_no_word(model, sign):
    with torch.autocast("cpu"):
        cast = model.predict(sign()[0])
    assert cast == model.predict(sign()[0])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_finds_the_same_words(model, sign):
    here, there = (m.predict(sign()[0])[0] for m in (model, copy.deepcopy(model).cuda()))
    assert here.text == there.text and boxes(here) == pytest.approx(boxes(there), abs=1)


def test_prediction_imports_no_training_library():
    code = (
        "import sys, numpy, scenetext_torch\n"
        "for name in ('swt_crf', 'context_crf'):\n"
        "    scenetext_torch.load(name).predict(numpy.zeros((9, 9)), masks=True)\n"
        "print({'pytorch_lightning', 'hydra', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
