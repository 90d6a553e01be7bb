import copy
import itertools
from dataclasses import fields

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, kl_divergence

from scenetext_torch.context.linking import LinkedCharacters
from scenetext_torch.context.potentials import LearnedCandidates
from scenetext_torch.context.words.crf import EXACT, NO_WORD, WORD, WordPotentials
from scenetext_torch.context.words.cues import WORD_CUES
from scenetext_torch.context.words.decoding import reported
from scenetext_torch.context.words.graph import PAIR_CUES, WordGraph
from scenetext_torch.context.words.reading import WordReader
from scenetext_torch.crf import Schedule
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.detection.assembly import BoxMargin, assemble
from scenetext_torch.detection.grouping import Grouping
from scenetext_torch.ops.geometry import quads_of
from scenetext_torch.reader.reading import Reading, Rereading
from scenetext_torch.training.context.fine_tuning import Anchor
from scenetext_torch.training.context.word_examples import WordExample
from scenetext_torch.training.context.word_labels import allowed_labels


def graph_of(detected, text, *, turned=False, reread_odds=0, further=False):
    """One line of cells. `detected` has each one's linked word, and `text` what is read there."""
    cells = [k for k, word in enumerate(detected) if word != " "]
    word, count = np.array([int(detected[k]) for k in cells]), len(cells)
    columns = {field.name: torch.zeros(count) for field in fields(LearnedCandidates)} | {
        "image": torch.full((count,), int(further)),
        "centre": torch.tensor([[105.0 + 10 * k, 50] for k in cells]),
        "size": torch.tensor([[8.0, 24]] * count),
        "direction": torch.tensor([[1.0, 0]] * count),
        "colour": torch.zeros(count, 3),
    }
    rows, links = np.arange(count), np.where(np.diff(word, prepend=-1), -8.0, 8.0)
    grouping = Grouping(rows, 0 * rows, word)
    linked = LinkedCharacters(
        LearnedCandidates(**columns), np.full(count, 5.0), grouping, rows, links
    )

    def read(lines, _):
        def within(region):
            low, high = region.quad[:, 0].min() - 4, region.quad[:, 0].max() + 4
            seen = [k for k, c in enumerate(text) if c != "_" and low < 105 + 10 * k < high]
            seen = seen[:: -1 if turned else 1]
            quads = quads_of([[101 + 10 * k, 38, 109 + 10 * k, 62] for k in seen])
            sure, own = np.full(len(seen), 0.99), "".join(text[k] for k in seen)
            return Reading(own, sure, sure, quads, 2 * turned, np.array([0, -9, -9.0]), 1)

        return [[within(region) for region in line] for line in lines]

    words = WordReader(linked, 0 * rows, [None], read, Rereading(), reread_odds).hypotheses()
    return WordGraph.of(words, torch.zeros(count, 6), np.array([0, 0]), BoxMargin(), None)


@pytest.mark.parametrize(
    ("detected", "text", "wanted"),
    [
        ("00 00", "It is", {"It", "is", "Itis"}),  # The links missed a space.
        ("000111", "$55.96", {"$55", ".96", "$55.96"}),  # They cut a price.
        (" 00000", "-42.90", {"-42.90"}),  # A sign has no candidate, and is never cut off.
        (" 0000", "tests", {"tests", "ests"}),
        ("00   11", "of a it", {"of", "a", "it", "ofait"}),  # Nor has a whole word.
        ("0 1 2", "B_A_R", {"B", "A", "R", "BAR"}),
    ],
)
def test_links_and_spaces_each_propose_words(detected, text, wanted):
    assert set(graph_of(detected, text).words.texts) == wanted


@pytest.mark.parametrize(("reread_odds", "readings"), [(4, 2), (6, 1)])
def test_only_a_doubtful_word_of_likely_characters_is_read_again(reread_odds, readings):
    graph = graph_of("00 00", "It is", reread_odds=reread_odds)
    assert len(graph.words.table.readings) == readings


def test_a_further_pass_is_read_only_in_its_lines():
    assert len(graph_of("00 00", "It is", further=True).words.table.readings) == 1


def test_a_line_that_is_read_upside_down_is_cut_alike():
    assert set(graph_of("000111", "69.55$", turned=True).words.texts) == {"$55", ".96", "$55.96"}


def chosen(graph, favourites):
    liked = np.isin(graph.words.texts, favourites)[:, None]
    marginals = np.where(liked, [0.1, 0.2, 0.7], [0.3, 0.6, 0.1])
    (lines,) = assemble(reported(graph, marginals, 0.5), [(100, 300)], BoxMargin())
    return [word for line in lines for word in line.words]


def test_rivals_are_never_both_reported_and_a_marginal_is_the_confidence():
    graph = graph_of("000111", "$55.96")
    assert [word.text for word in chosen(graph, ["$55", ".96"])] == ["$55", ".96"]
    (word,) = chosen(graph, ["$55.96"])
    assert (word.text, word.confidence, word.text_confidence) == ("$55.96", 0.9, 0.7)


def test_a_words_box_grows_around_a_letter_that_was_only_read():
    (word,) = chosen(graph_of(" 00000", "-42.90"), ["-42.90"])
    assert word.box[0] < 101 and word.characters[0].box == (101, 38, 109, 62)


def test_the_loss_on_a_chain_is_that_of_enumeration_from_either_end():
    potentials, edges = WordPotentials(), torch.tensor([[0, 1, 2], [1, 2, 3]])
    cues, pair_cues = 3 * torch.randn(4, WORD_CUES), 9 * torch.randn(2, 3, PAIR_CUES)
    allowed = torch.tensor([[1, 0, 0], [0, 1, 1], [1, 1, 1], [0, 0, 1]]).bool()
    field, labels = (
        potentials(cues, edges, pair_cues),
        torch.tensor([*itertools.product(range(3), repeat=4)]),
    )
    chances = torch.cat([field.score(own) for own in labels]).softmax(0)
    expected = -(chances @ allowed[torch.arange(4), labels].float()).log().sum()
    for own in (edges, pair_cues), (edges.flip(0), pair_cues.flip(0)):
        example = WordExample(cues, *own, allowed, torch.ones(4))
        assert example.loss(potentials, Schedule(5, 0)).item() == pytest.approx(
            expected.item(), 1e-4
        )
    assert example.loss(potentials, Schedule(0)).item() != pytest.approx(expected.item(), 1e-3)


def test_the_anchor_measures_how_far_the_words_beliefs_have_moved(context):
    anchor, potentials = Anchor.of(context), copy.deepcopy(context.word_potentials)
    edges, schedule = torch.tensor([[0, 1], [1, 2]]), Schedule(3)
    graph = torch.randn(3, WORD_CUES), edges, torch.randn(2, 2, PAIR_CUES)
    words = WordExample(*graph, torch.ones(3, 3).bool(), torch.ones(3))
    assert anchor.word_drift(potentials, schedule, words).item() == pytest.approx(0, abs=1e-6)
    potentials.load_state_dict(WordPotentials().state_dict())
    before, now = (
        Categorical(schedule(own(*graph)).nodes) for own in (context.word_potentials, potentials)
    )
    drift = anchor.word_drift(potentials, schedule, words)
    assert drift.requires_grad and drift > 0.1
    assert drift.item() == pytest.approx(kl_divergence(before, now).sum().item(), 1e-3)


def test_labels_say_no_more_than_the_truth_does():
    truth = [
        TrueWord(quads_of([0, 0, 100, 20]), "infection"),
        TrueWord(quads_of([0, 50, 100, 70])),
        TrueWord(quads_of([0, 100, 100, 120]), ignored=True),
        TrueWord(quads_of([0, 150, 100, 170]), "TOTAL 9.90", cased=False, line=True),
    ]
    cases = [
        ([0, 0, 100, 20], "infection", [EXACT]),
        ([8, 0, 100, 20], "nfection", [WORD]),
        ([40, 0, 100, 20], "ction", [NO_WORD]),
        ([0, 50, 100, 70], "any", [WORD, EXACT]),
        ([0, 100, 30, 120], "any", [NO_WORD, WORD, EXACT]),
        ([0, 150, 50, 170], "Total", [EXACT]),
        ([60, 150, 80, 170], "9.", [NO_WORD, WORD]),
        ([0, 200, 100, 220], "infection", [NO_WORD]),
    ]
    boxes, texts, expected = zip(*cases, strict=True)
    allowed = allowed_labels(quads_of(boxes), texts, truth)
    assert tuple(np.flatnonzero(own).tolist() for own in allowed) == expected
