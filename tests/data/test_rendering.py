import cv2
import numpy as np
import pytest
import torch

from scenetext_torch.data.augmentation import turned
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.data.rendering.documents import KINDS
from scenetext_torch.data.rendering.lettering import TextBlock
from scenetext_torch.data.rendering.page import Page, Pen
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.typefaces import Typefaces
from scenetext_torch.data.truth import Truth
from scenetext_torch.ops.geometry import sides
from scenetext_torch.training.context.dense_targets import dense_targets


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


@pytest.fixture(scope="module")
def printer():
    return Renderer(Style(256, 256, documents=1))


def outlined(words, like):
    covered = np.zeros_like(like)
    for word in words:
        for quad in [word.quad] if word.ignored else word.characters:
            cv2.fillConvexPoly(covered, np.rint(quad - 0.5).astype("i4"), 1)
    return cv2.dilate(covered, np.ones((5, 5), np.uint8))


@pytest.mark.parametrize("kind", KINDS)
def test_a_documents_characters_strokes_and_centres_agree(printer, kind):
    marked = []
    for seed in range(5):
        truth = printer.document(Rng(seed), "", kind).truth
        assert not (truth.mask & ~outlined(truth.words, truth.mask)).any()
        centres = dense_targets(truth, 256, 256).heatmaps[1].numpy()
        for word in (w for w in truth.words if not w.ignored and sides(w.quad)[1] > 5.5):
            assert len(word.characters) == len(word.text)
            middles = word.characters.mean(1)
            x, y = (middles[((middles > 0) & (middles < 256)).all(1)] // 2).astype(int).T
            marked += centres[y, x].tolist()
    assert len(marked) > 10 and all(marked)


@pytest.mark.parametrize("angle", [2.5, -1.5])
def test_an_arc_moves_ink_and_characters_together_and_has_one_kernel(angle):
    face, rng = Typefaces().bundled[0], Rng(0)
    page = Page(rng, np.zeros((60, 240, 3), np.uint8))
    page.write(Pen(face, 40, np.ones(3)), ["HARBOURSIDE"], (10, 999), 45)
    arc = TextBlock(page.ink, tuple(page.words)).on_arc(angle)
    assert int(arc.ink.sum()) == pytest.approx(int(page.ink.sum()), rel=0.05)
    assert not ((arc.ink > 127) & ~outlined(arc.words, arc.ink)).any()
    heights = arc.words[0].characters.mean(1)[:, 1]
    assert np.sign(heights[0] - heights[5]) == np.sign(angle)
    kernel = dense_targets(Truth(arc.words), 320, 320).heatmaps[0].numpy()
    x, y = (arc.words[0].characters.mean(1) // 2).astype(int).T
    assert kernel[y, x].all() and cv2.connectedComponents(kernel.astype("u1"))[0] == 2
