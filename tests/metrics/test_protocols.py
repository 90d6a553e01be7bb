import json
import tracemalloc

import numpy as np
import pytest

from scenetext_torch.data.truth import TrueWord
from scenetext_torch.errors import InputError
from scenetext_torch.metrics import PixelScore, WordScore
from scenetext_torch.metrics.matching import WORD_PROTOCOLS
from scenetext_torch.ops.geometry import quads_of


def words(*boxes, text=None):
    return [TrueWord(quads_of(box), text) for box in boxes]


def figures(protocol, *images):
    score = WordScore(protocol)
    for found, truth in images:
        score.update(found, truth)
    return {name: float(value) for name, value in score.compute().items()}


@pytest.mark.parametrize(
    ("protocol", "group", "suffix"),
    [
        ("deteval", "deteval", ""),
        ("icdar2013", "deteval", "_icdar2013_variant"),
        ("iou", "iou", ""),
    ],
)
def test_the_competitions_own_values(real_data, protocol, group, suffix):
    reference = json.loads(real_data("scoring_cases.json").read_text())[group]

    def quad(numbers):
        if len(numbers) == 8:
            return np.reshape(numbers, (4, 2))
        return quads_of(np.add(numbers, [0, 0, 1, 1]))

    images = []
    for case in reference["cases"]:
        marked = zip(case["truth"], case["ignored"], strict=True)
        truth = [TrueWord(quad(numbers), ignored=ignored) for numbers, ignored in marked]
        images.append(([TrueWord(quad(numbers)) for numbers in case["detections"]], truth))
        expected = case.get("expected_as_one_image_data_set") or case[f"expected{suffix}"]
        assert figures(protocol, images[-1]) == pytest.approx(expected, abs=1e-6), case["name"]
    total = reference[f"expected_total{suffix}"]
    assert figures(protocol, *images) == pytest.approx(total, abs=1e-6)


def test_icdar2003_averages_best_matches_over_images():
    # They share 5×5 of an enclosing 15×15; the second detection is a false alarm.
    first = words([5, 5, 15, 15], [50, 50, 60, 60]), words([0, 0, 10, 10])
    missed, blank = ([], words([0, 0, 9, 9])), ([], [])
    precision, recall = 1 / 9 / 2 / 2, 1 / 9 / 2
    expected = {"precision": precision, "recall": recall, "f": 2 / (1 / precision + 1 / recall)}
    assert figures("icdar2003", first, missed, blank) == pytest.approx(expected)


def test_deteval_credits_splits_and_merges():
    halves, whole = words([0, 0, 48, 10], [52, 0, 100, 10]), words([0, 0, 100, 10])
    assert figures("deteval", (halves, whole))["f"] == pytest.approx(0.8)
    assert figures("deteval", (whole, halves))["f"] == 1


def test_end_to_end_needs_the_text_in_any_case():
    truth = words([0, 0, 10, 10], [20, 0, 30, 10], text="Exit")
    found = words([0, 0, 10, 10], text="EXIT") + words([20, 0, 30, 10], text="EX1T")
    assert figures("iou", (found, truth))["f"] == 1
    assert figures("end_to_end", (found, truth))["f"] == 0.5


def test_pixels_averages_over_crops_and_leaves_ignored_pixels_out():
    score = PixelScore()
    score.update(np.array([[1, 1, 0, 0, 1]], bool), np.array([[1, 0, 1, 1, 2]]))
    score.update(np.zeros((9, 9), bool), np.ones((9, 9)))
    assert [float(v) for v in score.compute().values()] == pytest.approx([1 / 4, 1 / 6, 1 / 5])


@pytest.mark.parametrize("protocol", WORD_PROTOCOLS)
def test_ten_thousand_boxes_need_little_memory(protocol):
    corners = 30 * np.mgrid[:100, :100].reshape(2, -1).T
    truth, found = (words(*np.hstack([corners + k, corners + 20])) for k in (0, 1))
    tracemalloc.start()
    f = figures(protocol, (found[:5000], truth))["f"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert f == pytest.approx(2 / 3 * (0.9025 if protocol == "icdar2003" else 1)) and peak < 30e6


def test_a_heap_of_boxes_is_refused():
    heap = words(*[[0, 0, 9, 9]] * 1500)
    with pytest.raises(InputError, match="pairs of boxes"):
        figures("iou", (heap, heap))
