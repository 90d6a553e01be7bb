import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from torchvision.ops import nms

from scenetext_torch.detection.assembly import BoxMargin, assemble
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import InfluenceField, non_maximum_suppression
from scenetext_torch.detection.grouping import Grouping, additive_linkage, single_linkage
from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.detection.potentials import CharacterPotentials
from scenetext_torch.detection.words import word_hypotheses


def candidates(centre, size, angle=0.0, **columns):
    count = len(centre)
    defaults = {
        "image": torch.zeros(count, dtype=torch.long),
        "direction": torch.tensor([math.cos(angle), math.sin(angle)]).expand(count, 2),
        "colour": torch.zeros(count, 3),
        "log_stroke_width": torch.zeros(count),
        "letter": torch.arange(count),
        "distance": torch.arange(count) / 10,
    }
    given = {name: torch.as_tensor(value) for name, value in columns.items()}
    centre, size = (torch.as_tensor(v, dtype=torch.float32) for v in (centre, size))
    return Candidates(centre=centre, size=size.expand(count, 2), **defaults | given)


@given(st.integers(0, 1000), st.floats(0, 3.1))
def test_the_graph_equals_a_check_of_all_pairs(seed, angle):
    torch.manual_seed(seed)
    centre, size, image = 150 * torch.rand(40, 2), 14 + 13 * torch.rand(40, 2), torch.arange(40) % 2

    def holds(i, j):
        step = complex(*(centre[j] - centre[i])) * complex(math.cos(angle), -math.sin(angle))
        wedge = abs(step.imag) <= max(size[i, 1] / 2, abs(step.real) * math.tan(math.pi / 18))
        return image[i] == image[j] and wedge and abs(step.real) <= 4.5 * size[i, 0]

    expected = [p for p in itertools.combinations(range(40), 2) if holds(*p) and holds(*p[::-1])]
    edges = InfluenceField().join(candidates(centre, size, angle, image=image)).edges
    assert sorted(map(tuple, edges.sort(0).values.T.tolist())) == expected


def test_the_papers_equations_by_hand():
    start = {"unary_weight": 2, "pairwise_weight": 3, "similarity_sharpness": 0.5}
    start |= {"repulsion_sharpness": 2, "size_tolerance": 0.1, "confidence_midpoint": 0.5}
    colour = [[0.0, 0, 0], [0.3, 0, 0], [0, 0, 0]]
    centre, size = [[0, 0], [20, 0], [-2, 0]], [[6, 8], [6, 4.4], [6, 8]]
    found = candidates(centre, size, colour=colour, log_stroke_width=[0, 0.4, 0])
    pairs = InfluenceField().join(found)
    field = CharacterPotentials(0.2, start)(found, pairs, 1).field
    tables = {
        tuple(sorted(e)): t for e, t in zip(field.edges.T.tolist(), field.pairwise, strict=True)
    }

    c = 1 / (1 + math.exp(0.1 - 0.5))
    assert field.unary[1].tolist() == pytest.approx([2 * (1 - c), 2 * c])
    v = math.exp(-0.5 * (0.09 / 0.08 + 0.05**2 / 0.02 + 0.16 / 2))
    assert (tables[0, 1] / 1.5).flatten().tolist() == pytest.approx([1, 1 - v, 1 - v, 1 + v])
    v = 1 - (2 / 5) ** 2
    assert (tables[0, 2] / 1.5).flatten().tolist() == pytest.approx([1 + v, 1 + v, 1 + v, 1 - v])


def test_boxes_with_one_centre_have_a_finite_gradient():
    found = candidates([[5, 5], [5, 5]], [[6, 8], [4, 8]])
    potentials = CharacterPotentials(0.2, {"repulsion_sharpness": 0.5})
    field = potentials(found, InfluenceField().join(found), 1).field
    (field.pairwise.sum() + field.unary.sum()).backward()
    assert field.pairwise[0, 1, 1] == 0
    assert all(weight.grad.isfinite() for weight in potentials.parameters())


def test_boxes_that_only_touch_do_not_overlap():
    step = 1000 / 683
    found = candidates([[(7 + 14 * k) * step, 50] for k in range(40)], [14 * step, 20 * step])
    pairs = InfluenceField().join(found)
    assert len(pairs) > 100 and not pairs.shared.any()


def test_nms_support_and_duplicates():
    found = candidates([[0, 0], [0.5, 0], [15, 0], [3, 0], [200, 0]], [10, 20])
    assert non_maximum_suppression(found, 0.6).tolist() == [True, False, True, True, True]
    pairs = InfluenceField().join(found)
    log_odds = torch.tensor([9.0, 1, 0, 2, 9])
    crf = CrfOutput(found, pairs, CharacterPotentials(0.2, {})(found, pairs, 1), log_odds)
    assert crf.support.tolist() == pytest.approx([0.5, 0.5, 1, 0.5, 0], abs=1e-3)
    assert crf.distinct(log_odds > -1).tolist() == [True, False, True, False, True]


@pytest.mark.parametrize("seed", range(4))
def test_nms_equals_torchvisions(seed):
    """A suppressed candidate suppresses no other."""
    torch.manual_seed(seed)
    found = candidates((torch.rand(150, 2) * torch.tensor([60, 8])).tolist(), [10, 20])
    found = replace(found, size=found.size + 3 * torch.rand(150, 2), distance=torch.rand(150))
    kept = non_maximum_suppression(found, 0.6).nonzero()[:, 0]
    assert kept.tolist() == sorted(nms(found.boxes, -found.distance, 0.6).tolist())


def test_single_linkage_equals_scipys():
    distances = pdist(np.random.default_rng(0).random((30, 2)))
    ours = single_linkage(30, np.stack(np.nonzero(squareform(distances) < 0.15)))
    theirs = fcluster(linkage(distances, "single"), 0.15, "distance")
    assert ((ours[:, None] == ours) == (theirs[:, None] == theirs)).all()


def test_links_that_skip_a_character_outvote_a_false_link():
    links = np.array([[0, 1, 2, 0, 1, 3], [1, 2, 3, 2, 3, 4]])
    cluster = additive_linkage(6, links, np.array([5, 1, 4, -3, -2, 2.0]))
    assert np.unique(cluster, return_inverse=True)[1].tolist() == [0, 0, 1, 1, 1, 2]


def test_words_get_their_quads_and_lines_their_order():
    found = candidates([[100, 60], [100, 80], [100, 100], [20, 10]], [10, 50], math.pi / 2)
    grouping = Grouping(np.arange(4), np.array([0, 0, 0, 1]), np.array([0, 0, 1, 2]))
    (lines,) = assemble(
        word_hypotheses(found, np.array([0.2, 0.4, 1, 1]), grouping, "abcd"),
        [(200, 200)],
        BoxMargin(),
    )
    assert [line.text for line in lines] == [
        "ab c",
        "d",
    ]  # Text that runs down goes on to the left.
    word = lines[0].words[0]
    assert word.confidence == pytest.approx(0.3)
    assert np.array(word.quad) == pytest.approx(
        np.array([[127.5, 52.5], [127.5, 87.5], [72.5, 87.5], [72.5, 52.5]]), abs=0.5
    )
