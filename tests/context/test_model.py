import numpy as np
import pytest
import torch
from PIL import Image

import scenetext_torch
from scenetext_torch.context.pyramid import Pyramid
from scenetext_torch.images import read_image
from scenetext_torch.ops.boxes import box_iou
from scenetext_torch.ops.geometry import quads_of, shift, turn, warp
from scenetext_torch.ops.layers import native_bfloat16
from scenetext_torch.ops.views import View
from scenetext_torch.results.drawing import lettering


@pytest.fixture(scope="module")
def model():
    return scenetext_torch.load("context_crf")


def found(model, image, true):
    words = model.predict(image)[0].words
    best = box_iou(np.array(true), np.array([w.box for w in words]).reshape(-1, 4))
    return (best.max(1, initial=0) > 0.5).mean(), len(words)


@pytest.mark.parametrize("degrees", [30, -55, 90, -90, 180])
def test_a_quad_starts_at_the_texts_top_left_at_any_angle(model, sign, degrees):
    image, (box,), _ = sign([("Breakfast", 120, 200)], size=(480, 480))
    image = image.rotate(-degrees, Image.Resampling.BICUBIC, fillcolor=image.getpixel((0, 0)))
    (word,) = model.predict(image)[0].words
    expected = warp(quads_of(box), shift(240, 240) @ turn(np.radians(degrees)) @ shift(-240, -240))
    assert np.array(word.quad) == pytest.approx(expected, abs=9)
    assert word.text == "Breakfast"


@pytest.mark.parametrize("text", "P7A358B4H2")
def test_a_lone_character_is_found(model, sign, text):
    image, true, _ = sign([(text, 200, 40)], font=130)
    assert found(model, image, true) == (1, 1) and model.predict(image)[0].text == text


def test_text_as_high_as_the_image(model, sign):
    image, true, _ = sign([("NO", 20, -150)], size=(1000, 480), font=680)
    assert found(model, image, true) == (1, 1)


@pytest.mark.parametrize(("size", "font"), [((1920, 1080), 11), ((4000, 3000), 28)])
def test_small_text_anywhere_in_a_large_image(model, sign, size, font):
    places = [(x * size[0], y * size[1]) for x in (0.01, 0.5, 0.92) for y in (0.01, 0.6, 0.97)]
    image, true, _ = sign([("Bookshelf", *place) for place in places], size=size, font=font)
    assert found(model, image, true) == (1, 9)


def test_tiles_neither_lose_nor_repeat_words(model, sign, monkeypatch):
    places = [(20 + 190 * x + 9 * y, 20 + 70 * y) for x in range(6) for y in range(11)]
    image, true, _ = sign([("DAKAR", *place) for place in places], size=(1280, 800), font=26)
    whole = model.predict(image)[0]
    monkeypatch.setattr("scenetext_torch.context.pyramid._MOST_PIXELS", 100_000)
    monkeypatch.setattr("scenetext_torch.context.scan._PART_PIXELS", {"cpu": 300_000})
    assert len(model.prepare(read_image(image)).views) > 6
    assert found(model, image, true) == (1, 66) and model.predict(image)[0].text == whole.text


@pytest.mark.parametrize(
    ("side", "height", "zoom"), [(200, 12, 2.5), (800, 10, 1.6), (800, 5, 2.5), (800, 30, 1.2)]
)
def test_a_large_second_look_comes_only_as_close_as_its_text_needs(side, height, zoom):
    image, small = torch.zeros(3, side, side, dtype=torch.uint8), np.ones((side // 2,) * 2, bool)
    heights = np.full((side // 4,) * 2, float(height))
    views = Pyramid().closer(image, View.of(image, 1), small, small, heights)
    zooms = [view.picture.shape[2] / (view.window[2] - view.window[0]) for view in views]
    assert views and zooms == pytest.approx([zoom] * len(views), abs=0.01)


def test_other_scripts_are_found_with_doubtful_letters(model, sign):
    image, true, _ = sign([("ЖЁЛУДЬ", 40, 40), ("ξεχωριστή", 40, 140)], face=lettering(9).path)
    assert found(model, image, true) == (1, 2)
    for word in model.predict(image)[0].words:
        assert np.mean([character.confidence for character in word.characters]) < 0.7


@pytest.mark.skipif(not native_bfloat16(torch.device("cpu")), reason="needs bfloat16")
def test_reduced_precision_is_off_until_asked_for_and_barely_moves_the_maps(sign):
    model, batch = scenetext_torch.load(), read_image(sign()[0])[None]
    full = model.network(batch)
    with model.predicting():
        torch.testing.assert_close(model.network(batch), full, atol=1e-3, rtol=0)
    model.reduced_precision = True
    with model.predicting():
        reduced = model.network(batch)
    assert {maps.dtype for maps in reduced.maps} == {torch.float32}
    for name in ("strokes", "heatmaps"):
        change = getattr(reduced, name).sigmoid() - getattr(full, name).sigmoid()
        assert 1e-3 < change.abs().max() < 0.05


def test_reduced_precision_stays_in_float32_where_onednn_is_held_back(monkeypatch, context, sign):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": True})
    monkeypatch.setattr(context, "reduced_precision", True)
    batch = read_image(sign()[0])[None]
    full = context.network(batch)
    with context.predicting():
        torch.testing.assert_close(context.network(batch), full, atol=1e-3, rtol=0)
