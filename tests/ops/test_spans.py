import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from scenetext_torch.ops.rectangles import Rectangles, coordinates
from scenetext_torch.ops.spans import Spans, changes


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)).map(sorted), max_size=8))
def test_spans_reduce_as_slices_do(ends):
    values = np.random.default_rng(0).normal(size=(9, 2))
    spans = Spans(*np.array(ends, int).reshape(-1, 2).T)
    for name in ("sum", "mean", "min", "max"):
        each = [getattr(values[a:b], name)(0) if a < b else [0, 0] for a, b in ends]
        assert getattr(spans, name)(values) == pytest.approx(np.reshape(each, (-1, 2)))


def test_spans_from_labels():
    assert [*Spans.starting_at(changes(np.array([0, 0, 3, 1, 1])))] == [
        slice(0, 2),
        slice(2, 3),
        slice(3, 5),
    ]
    assert not len(Spans.starting_at(changes(np.zeros(0, int))))


def test_near_pairs_hold_all_that_overlap_in_one_image():
    rng = np.random.default_rng(0)
    place, turn = rng.uniform(0, 200, (2, 60, 1)), np.exp(7j * rng.random((60, 1)))
    corners = place[0] + 1j * place[1] + turn * np.array([0, 50, 50 + 12j, 12j])
    image, shapes = rng.integers(0, 2, 60), shapely.polygons(coordinates(corners))
    together = shapely.intersects(shapes[:, None], shapes) & (image[:, None] == image)
    first, second = Rectangles(corners).near_pairs(image)
    assert set(zip(first, second, strict=True)) > set(map(tuple, np.argwhere(np.triu(together, 1))))
    assert (image[first] == image[second]).all()
    own = Rectangles(corners).local_boxes(corners, np.arange(60))
    assert own == pytest.approx(np.tile([0, 0, 50 / 12, 1], (60, 1)))
