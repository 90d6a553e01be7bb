import copy
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

import scenetext_torch
from scenetext_torch import InputError
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.ops.boxes import box_iou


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
    assert box_iou(boxes(scene), np.array(true)).diagonal().min() > 0.75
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
    scenes = list(RenderedScenes(Renderer(Style(192, 256, 14, 50)), "test", 10))
    batch = (torch.stack([scene.image for scene in scenes]) / 255).requires_grad_()
    ink = torch.tensor(np.stack([scene.truth.mask for scene in scenes]))[:, None]
    text_map = model(batch).text_map
    assert text_map.shape == ink.shape and text_map[ink > 0].mean() > 10 * text_map[ink == 0].mean()
    (text_map - ink).square().mean().backward()
    for name, tensor in {"pixels": batch, **model.potentials.log_weights}.items():
        assert tensor.grad.isfinite().all() and tensor.grad.abs().max() > 0, name


def test_without_reading_the_same_words_have_no_text(model, sign):
    read, unread = (model.predict(sign()[0], read=choice)[0] for choice in (True, False))
    assert boxes(read) == pytest.approx(boxes(unread), abs=1)  # Another pass's word may win.
    assert unread.text == "" and {c.text for w in unread.words for c in w.characters} == {""}


def test_batches_side_by_side_keep_their_order_and_results(model, sign):
    texts = ["HOUSE", "BREAD", "DAKAR", "FRESH", "SHARE"]
    images = [sign([(text, 20, 20)], size=(240, 100))[0] for text in texts]
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert [scene.text.upper() for scene in model.predict(images, batch_size=2)] == texts
        with ThreadPoolExecutor(3) as callers:
            assert [s.text.upper() for (s,) in callers.map(model.predict, images)] == texts
            assert set(callers.map(lambda _: torch.get_num_threads(), texts)) == {2}
    finally:
        torch.set_num_threads(threads)


def test_a_buffer_that_is_filled_anew_gives_each_frame(model, sign):
    def frames(buffer=np.empty((100, 240, 3), np.uint8)):  # noqa: B008
        for text in ("HOUSE", "BREAD"):
            buffer[:] = sign([(text, 20, 20)], size=(240, 100))[0]
            yield buffer

    assert [scene.text.upper() for scene in model.stream(frames())] == ["HOUSE", "BREAD"]


def test_a_changed_weight_is_seen_at_once(context, sign):
    model = copy.deepcopy(context)
    assert model.predict(sign()[0])[0].words
    model.network.stem[0].weight.data.zero_()
    assert not model.predict(sign()[0])[0].words


def test_a_scene_shows_itself_and_explains_its_stages(model, sign):
    image = sign([("HOUSE", 9, 9)], size=(150, 60), font=36)[0]
    shown = Image.open(io.BytesIO(model.predict(image)[0]._repr_jpeg_()))
    assert shown.size == (450, 180)
    sheet = np.array(model.explain(image))
    assert sheet.shape[1] > 2000 and ((sheet[..., 1] > 200) & (sheet[..., 0] < 90)).any()


def test_autocast_changes_no_word(model, sign):
    with torch.autocast("cpu"):
        cast = model.predict(sign()[0])
    assert cast == model.predict(sign()[0])


def test_prediction_imports_no_training_library():
    code = (
        "import sys, numpy, scenetext_torch\n"
        "for name in ('swt_crf', 'context_crf'):\n"
        "    scenetext_torch.load(name).predict(numpy.zeros((9, 9)), masks=True)\n"
        "print({'pytorch_lightning', 'hydra', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
