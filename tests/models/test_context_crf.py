import numpy as np
import pytest
from PIL import Image

import scenetext_torch
from scenetext_torch.geometry import overlaps, quads_of, shift, turn, warp


@pytest.fixture(scope="module")
def model():
    return scenetext_torch.load("context_crf")


def found(model, image, true):
    words = model.predict(image)[0].words
    best = overlaps(np.array(true), np.array([w.box for w in words]).reshape(-1, 4))
    return (best.max(1, initial=0) > 0.5).mean(), len(words)


@pytest.mark.parametrize("degrees", [30, -55, 90, -90, 180])
def test_a_quad_starts_at_the_texts_top_left_at_any_angle(model, sign, degrees):
    image, (box,), _ = sign([("Breakfast", 120, 200)], size=(480, 480))
    image = image.rotate(-degrees, Image.Resampling.BICUBIC, fillcolor=image.getpixel((0, 0)))
    (word,) = model.predict(image)[0].words
    expected = warp(quads_of(box), shift(240, 240) @ turn(np.radians(degrees)) @ shift(-240, -240))
    assert np.array(word.quad) == pytest.approx(expected, abs=8)


def test_most_lone_characters_are_found(model, sign):
    signs = [sign([(text, 200, 40)], font=130)[:2] for text in "P7A358B4H2"]
    assert sum(found(model, image, true) == (1, 1) for image, true in signs) >= 6


def test_text_as_high_as_the_image(model, sign):
    image, true, _ = sign([("NO", 20, -150)], size=(1000, 480), font=680)
    assert found(model, image, true) == (1, 1)


@pytest.mark.parametrize(("size", "font"), [((1920, 1080), 11), ((4000, 3000), 28)])
def test_small_text_anywhere_in_a_large_image(model, sign, size, font):
    places = [(x * size[0], y * size[1]) for x in (0.01, 0.5, 0.92) for y in (0.01, 0.6, 0.97)]
    image, true, _ = sign([("Bookshelf", *place) for place in places], size=size, font=font)
    assert found(model, image, true) == (1, 9)
