import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure

from scenetext_torch.swt.proposals import LocalThreshold, Proposer
from scenetext_torch.swt.segments import Segments
from scenetext_torch.swt.stroke_width import stroke_widths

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
    planes = stroke_widths(cv2.GaussianBlur(grey, (0, 0), 0.8), 24, (20, 50))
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


def test_the_local_threshold_equals_scipys_filters():
    plane = np.random.default_rng(0).integers(0, 256, (40, 50), dtype=np.uint8)
    step = plane - ndimage.uniform_filter(plane.astype(float), 9, mode="mirror")
    least = 3 + 0.3 * np.sqrt(ndimage.uniform_filter(step**2, 9, mode="mirror"))
    dark, bright = LocalThreshold(9)(plane)
    assert (dark == (step < -least)).all() and (bright == (step > least)).all()


def test_a_letter_as_bright_as_its_background_is_proposed():
    rgb = np.full((80, 80, 3), (0, 130, 0), np.uint8)
    rgb[20:60, 25:31] = rgb[54:60, 25:50] = (255, 0, 0)
    assert not np.ptp(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    boxes = Proposer().from_view(rgb, 1, coarsest=False).outlines.box.numpy()
    assert np.abs(boxes - [25, 20, 50, 60]).max(1).min() <= 1
