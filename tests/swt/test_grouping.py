from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from scenetext_torch.detection.grouping import Grouping
from scenetext_torch.swt.cues import Evidence
from scenetext_torch.swt.decisions import Perceptron
from scenetext_torch.swt.model import SwtImage
from scenetext_torch.training.swt.decisions import fit_perceptron


def letters(left):
    left, zeros = np.array(left, float), np.zeros(len(left))
    boxes, none = np.c_[left, zeros, left + 10, zeros + 20], np.zeros((2, 0), int)
    looks = np.zeros((len(left), 3)), zeros, zeros > 0, zeros, zeros > 0
    return Evidence(zeros.astype(int), boxes, *looks, zeros, zeros, none, none[0])


def test_gaps_are_relative_to_their_own_line():
    line = np.array([0, 0, 0, 0, 1])
    cues = letters([0, 12, 24, 48, 5]).gap_cues(Grouping(np.arange(5), line, line))
    assert cues[:, 0].tolist() == pytest.approx([0, 0, 0, 12 / 16, 0])


def test_only_an_undetected_letter_of_the_same_image_and_colour_fills_a_gap():
    evidence, line = letters([0, 12, 36, 24]), np.zeros(3, int)
    others = {"image": np.array([0, 0, 0, 1])}, {"colour": np.eye(4)[:, 1:] * [0, 0, 1]}
    left_open = [
        replace(evidence, **change).gap_cues(Grouping(np.arange(3), line, line))[2, 6]
        for change in ({}, *others)
    ]
    assert left_open == pytest.approx([4 / 20, 14 / 20, 14 / 20])


def test_a_perceptron_without_units_is_logistic_regression():
    generator = np.random.default_rng(0)
    cues, weights = generator.normal(5, [1, 10, 0.1], (400, 3)), generator.random(400)
    answers = (cues - 5) @ [1, 0.1, -10] + generator.normal(0, 2, 400) > 0
    fit_perceptron(perceptron := Perceptron(3, 0), cues, answers, weights, 0, 0)
    theirs = LogisticRegression(alpha=0, tol=1e-9, max_iter=9999).fit(cues, answers, weights)
    assert perceptron(cues) == pytest.approx(theirs.decision_function(cues), abs=0.02)


def test_a_perceptron_with_units_learns_what_no_line_divides():
    cues = np.random.default_rng(0).normal(0, 1, (400, 2))
    answers = cues.prod(1) > 0
    fit_perceptron(perceptron := Perceptron(2, 0), cues, answers, np.ones(400), 8, 1e-4)
    assert ((perceptron(cues) > 0) == answers).mean() > 0.95


def test_narrow_letters_keep_their_word_whole(swt, sign):
    image, boxes, _ = sign([("Unlimited", 30, 30), ("fillings", 30, 120)])
    words = swt.predict(image)[0].words
    assert np.array([word.box for word in words]) == pytest.approx(np.array(boxes), abs=5)


def test_a_lower_threshold_only_adds_words(swt, sign):
    image = sign()[0]
    every = swt.predict(image, threshold=0)[0].words
    least = sorted(word.confidence for word in every)[-2]
    sure = swt.predict(image, threshold=least)[0].words
    assert len(sure) == 2 and {word.box for word in sure} < {word.box for word in every}


def test_fine_texture_does_not_alias_into_a_large_letters_hog(swt):
    plain = torch.full((3, 1024, 1024), 170, dtype=torch.uint8)
    plain[:, 440:580, 480:500] = plain[:, 560:580, 480:560] = 60
    striped = plain + 60 * (torch.arange(1024) // 2 % 2).byte()
    finest = SwtImage.of(plain, swt.settings).proposals[0]
    proposals = [finest, finest.emptied(), finest.emptied()]

    def change(antialias):
        describer, features = replace(swt.settings.describer, antialias=antialias), []
        for image in (plain, striped):
            views = swt.propose([swt.prepare(image)]).views
            features += [describer.candidates(swt.recogniser, views, proposals, 3).candidates]
        return (features[0].features - features[1].features).norm()

    assert change(True) < 0.1 * change(False)
