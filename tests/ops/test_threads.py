"""Lanes give what one thread gives, and leave the caller's thread as it was."""

import threading
from itertools import chain

import pytest
import torch

import scenetext_torch
from scenetext_torch.images import read_image
from scenetext_torch.ops.batching import parts_for_lanes
from scenetext_torch.ops.threads import free_lanes, lanes, limit_threads, side_by_side
from scenetext_torch.ops.transfers import HOST


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    limit_threads(2)
    yield
    limit_threads(before)


def test_two_items_run_at_once_on_a_thread_each_and_come_back_in_order():
    both = threading.Barrier(2, timeout=20)

    def work(item):
        both.wait()
        return item, torch.get_num_threads(), free_lanes(HOST), torch.is_grad_enabled()

    with torch.inference_mode():
        assert side_by_side(work, range(6), HOST) == [(k, 1, 1, False) for k in range(6)]
        assert (torch.get_num_threads(), free_lanes(HOST)) == (2, 2)


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_in_either_lane_reaches_the_caller(in_caller):
    both, caller = threading.Barrier(2, timeout=20), threading.get_ident()

    def work(item):
        both.wait()
        if (threading.get_ident() == caller) == in_caller:
            raise IndexError(item)

    with torch.inference_mode():
        with pytest.raises(IndexError):
            side_by_side(work, range(2), HOST)
        assert (torch.get_num_threads(), free_lanes(HOST)) == (2, 2)


def test_there_is_one_lane_with_gradients_on_other_devices_and_inside_a_lane():
    limit_threads(4)
    predicting = torch.inference_mode()(free_lanes)
    with lanes() as pool:
        assert pool.submit(predicting, HOST).result() == 1
    assert (free_lanes(HOST), predicting(torch.device("cuda")), predicting(HOST)) == (1, 1, 2)


@pytest.mark.parametrize(
    ("sizes", "count", "expected"),
    [
        ([3, 3, 3, 3], 2, [2, 2]),
        ([3, 3, 3, 3], 1, [4]),
        ([1, 1, 1], 2, [3]),
        ([12, 1, 1], 2, [3]),
        ([9] * 6, 2, [2, 2, 2]),
        ([], 2, []),
    ],
)
def test_work_is_split_where_each_lane_gets_enough(sizes, count, expected):
    parts = parts_for_lanes(sizes, float, 2, 20, count)
    assert [*map(len, parts)] == expected and [*chain(*parts)] == sizes


def test_a_dense_picture_reads_the_same_in_two_lanes_as_in_one(sign):
    words = [
        (f"Shelf{x}{y}", 20 + 150 * x + 3 * y, 20 + 45 * y) for x in range(6) for y in range(9)
    ]
    image = read_image(sign(words, size=(960, 440), font=24)[0])
    model = scenetext_torch.load()
    (two,) = model.predict(image, masks=True)
    limit_threads(1)
    (one,) = model.predict(image, masks=True)
    assert len(one.words) == len(words) and two.text == one.text
    assert [w.confidence for w in two.words] == pytest.approx(
        [w.confidence for w in one.words], abs=1e-3
    )
    assert (two.mask != one.mask).mean() < 1e-4 < one.mask.mean()
