import numpy as np
import pytest

from scenetext_torch.context.proposals import (
    CENTRE_ONLY,
    CENTRED,
    WHOLE,
    kernel_directions,
    propose_characters,
)


@pytest.mark.parametrize("degrees", [0, 30, -55, 90])
def test_a_kernels_direction_is_its_long_axis(degrees):
    y, x = np.mgrid[-30:31, -30:31]
    turned = (x + 1j * y) * np.exp(-1j * np.radians(degrees))
    kernel = (abs(turned.real) < 24.5) & (abs(turned.imag) < 3.5)
    cos, sin = kernel_directions(kernel, np.full(kernel.shape, 40.0))[:, 30, 30]
    assert complex(cos, sin) == pytest.approx(np.exp(2j * np.radians(degrees)), abs=0.02)


def test_centres_split_touching_strokes_and_merge_broken_ones():
    strokes, centres = np.zeros((40, 120), bool), np.zeros((20, 60), bool)
    strokes[10:30, 10:42] = True  # Two letters that touch.
    strokes[14:30, 60:64] = strokes[8:12, 60:64] = True  # An i.
    centres[8:12, 7:11] = centres[8:12, 15:19] = centres[7:13, 30:32] = centres[8:12, 50:54] = True
    regions, kind = propose_characters(strokes, centres, np.full((10, 30), 20.0))
    found = sorted(zip(kind.tolist(), regions.area.tolist(), strict=True))
    assert found == [(CENTRED, 80), (CENTRED, 320), (CENTRED, 320), (WHOLE, 640), (CENTRE_ONLY, 16)]
