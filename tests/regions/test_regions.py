import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure, segmentation
from torch.testing import assert_close

from scenetext_torch.regions.characters import (
    CENTRED,
    INKLESS,
    WHOLE,
    core_directions,
    propose_characters,
)
from scenetext_torch.regions.pictures import Pictures
from scenetext_torch.regions.proposals import Proposer
from scenetext_torch.regions.regions import Regions
from scenetext_torch.regions.segments import Segments
from scenetext_torch.regions.stroke_width import stroke_widths
from scenetext_torch.regions.watershed import Superpixels, watershed

SEEDS = st.integers(0, 1000)


@given(SEEDS)
def test_components_and_their_measures_equal_scipys(seed):
    generator = np.random.default_rng(seed)
    mask = generator.random((12, 17)) < 0.5
    widths = generator.random(mask.shape, np.float32)
    labels, count = ndimage.label(mask)
    segments = Segments.connected(mask)
    assert (labels.flat[segments.pixels] == np.arange(1, count + 1).repeat(segments.areas)).all()
    shapes = segments.measure(mask.astype(np.uint8), widths)
    assert shapes.box[:, [1, 0, 3, 2]].tolist() == [
        list(r.bbox) for r in measure.regionprops(labels)
    ]
    assert shapes.stroke_width == pytest.approx(ndimage.mean(widths, labels, range(1, count + 1)))


def test_unlike_widths_part_a_segment():
    assert Segments.connected(np.array([[1, 2, 9, 9, 0, 9.0]]), 3).areas.tolist() == [2, 2, 1]


@pytest.mark.parametrize("width", [4, 9, 15])
@pytest.mark.parametrize("bright", [False, True])
def test_stroke_width_of_a_bar(width, bright):
    grey = np.full((80, 60), 30 if bright else 220, np.uint8)
    grey[10:70, 20 : 20 + width] = 250 - grey[0, 0]
    planes, _ = stroke_widths(grey, 24, (20, 50), 0.8)
    # A ray counts its two edge pixels, and each may lie on either side of a sharp step.
    assert planes[int(bright), 25:55, 21 : 19 + width] == pytest.approx(width + 1, abs=1.01)
    assert not planes[int(not bright)].any()


def test_touching_letters_are_split_at_their_joints():
    ink = np.zeros((60, 120), bool)
    for left in (10, 38, 66):
        ink[10:50, left : left + 24] = True
        ink[16:44, left + 6 : left + 18] = False
    ink[28:31, 34:38] = ink[28:31, 62:66] = True
    rgb = np.dstack([np.where(ink, 0, 255).astype(np.uint8)] * 3)
    boxes = Proposer().from_text_map(rgb, ink).outlines.box.numpy()
    assert boxes == pytest.approx(np.array([[x, 10, x + 24, 50] for x in (10, 38, 66)]), abs=4)


def test_pooling_over_overlapping_regions_of_two_pictures():
    images = [torch.rand(3, 2, 3), torch.rand(3, 4, 2)]
    pictures = Pictures.of(images)
    first = Regions.of(np.array([0, 1, 1, 5]), np.array([0, 0, 1, 1]), 2)
    regions = Regions.join([first, Regions.of(np.array([7]), np.array([0]), 1)], pictures)
    a, b = images
    expected = torch.stack([a[:, 0, :2].mean(1), (a[:, 0, 1] + a[:, 1, 2]) / 2, b[:, 3, 1]])
    assert_close(regions.pool(pictures.pixels), expected)
    assert_close(regions[torch.tensor([False, True, True])].pool(pictures.pixels), expected[1:])
    assert [v.tolist() for v in regions.coordinates(pictures)] == [[0, 1, 1, 2, 1], [0, 0, 0, 1, 3]]
    painted = regions.paint(torch.tensor([1.0, 2.0, 3.0]), pictures)
    assert painted[0].tolist() == [[[1, 2, 0], [0, 0, 2]]]


@given(SEEDS)
def test_watershed_has_scikit_images_basins_and_their_adjacency(seed):
    image = torch.rand(4, 9, 13, generator=torch.Generator().manual_seed(seed))
    labels, count = watershed(image.permute(1, 2, 0).contiguous().numpy(), np.inf)
    assert count == segmentation.watershed(image[3].numpy()).max()
    assert measure.label(labels + 1, connectivity=1).max() == count
    sides = [(labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])]
    touching = {(min(p), max(p)) for a, b in sides for p in zip(a.flat, b.flat, strict=True)}
    edges = Superpixels.of(Pictures.of([image[:3]]), image[3].flatten(), 1e6).edges
    assert sorted(map(tuple, edges.T.tolist())) == sorted(p for p in touching if p[0] != p[1])


@pytest.mark.parametrize("degrees", [0, 30, -55, 90])
def test_a_cores_direction_is_its_long_axis(degrees):
    y, x = np.mgrid[-30:31, -30:31]
    turned = (x + 1j * y) * np.exp(-1j * np.radians(degrees))
    core = (abs(turned.real) < 24.5) & (abs(turned.imag) < 3.5)
    cos, sin = core_directions(core, np.full(core.shape, 40.0))[:, 30, 30]
    assert complex(cos, sin) == pytest.approx(np.exp(2j * np.radians(degrees)), abs=0.02)


def test_centres_split_touching_ink_and_merge_broken_ink():
    ink, centres = np.zeros((40, 120), bool), np.zeros((20, 60), bool)
    ink[10:30, 10:42] = True  # Two letters that touch.
    ink[14:30, 60:64] = ink[8:12, 60:64] = True  # An i.
    centres[8:12, 7:11] = centres[8:12, 15:19] = centres[7:13, 30:32] = centres[8:12, 50:54] = True
    regions, kind = propose_characters(ink, centres, np.full((10, 30), 20.0))
    found = sorted(zip(kind.tolist(), regions.area.tolist(), strict=True))
    assert found == [(CENTRED, 80), (CENTRED, 320), (CENTRED, 320), (WHOLE, 640), (INKLESS, 16)]
