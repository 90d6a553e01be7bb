import cv2
import numpy as np
import pytest
import torch

from scenetext_torch.data.augmentation import turned
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.data.rendering.typefaces import Typefaces


@pytest.fixture(scope="module")
def scenes():
    return RenderedScenes(Renderer(Style(turned=0.5)), "test", 12)


def test_a_scene_depends_only_on_its_seed_and_index(scenes):
    assert torch.equal(
        scenes[3].image, RenderedScenes(Renderer(Style(turned=0.5)), "test", 4)[3].image
    )
    assert not torch.equal(scenes[3].image, scenes[4].image)


def test_characters_and_strokes_agree(scenes):
    samples = [sample for sample in scenes if sample.truth.words]
    assert len(samples) > 8
    for sample in samples:
        covered = np.zeros_like(sample.truth.mask)
        for word in sample.truth.words:
            assert len(word.characters) == len(word.text)
            for quad in word.characters:
                own = cv2.fillConvexPoly(
                    np.zeros_like(covered), np.rint(quad - 0.5).astype("i4"), 1
                )
                assert (own & sample.truth.mask).any()
                covered |= cv2.dilate(own, np.ones((5, 5), np.uint8))
        assert not (sample.truth.mask & ~covered).any()


def test_a_missing_glyph_is_never_drawn():
    face = Typefaces().bundled[0]
    assert face.glyph("A", 40) is not None and face.glyph("語", 40) is None


def test_turning_moves_pixels_and_words_together(scenes):
    sample = scenes[1]
    quarter = turned(sample, np.pi / 2)
    assert torch.equal(quarter.image, sample.image.rot90(-1, (1, 2)))
    x, y = sample.truth.words[0].quad.T
    assert quarter.truth.words[0].quad == pytest.approx(np.stack([384 - y, x], 1))
