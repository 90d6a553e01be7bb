import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from scenetext_torch.data.truth import TrueWord
from scenetext_torch.reader.decoding import Vocabulary, _align
from scenetext_torch.reader.language import LanguageModel, PriorWeights
from scenetext_torch.reader.search import rival_readings
from scenetext_torch.training.reader.language import crf_scores, learn_weights, rivals_of
from tests.reader.test_reader import ALPHABET, frames

WORDS = {"sale": 0.01, "sales": 0.002, "so": 0.02, "solo": 0.001}


def prior_of(**weights):
    language = LanguageModel()
    language.set_words(WORDS)
    language.weights.copy_(torch.tensor(PriorWeights(**weights)))
    loaded = LanguageModel()
    loaded.load_state_dict(language.state_dict())
    return loaded.prior()


def test_a_prefix_has_the_frequency_of_all_its_words():
    lexicon = prior_of().lexicon
    found = [lexicon.log_probability("SAL", whole=False), lexicon.log_probability("Sale")]
    assert np.exp(found) == pytest.approx([0.012, 0.01], rel=0.07)
    assert lexicon.log_probability("sal") == lexicon.log_probability("x", whole=False) == -math.inf


@given(st.integers(0, 1000))
def test_a_wide_beam_sums_the_ctc_paths_of_each_text(seed):
    chances = np.random.default_rng(seed).dirichlet(np.full(3, 20), 4)
    expected = Counter()
    for path in itertools.product(range(3), repeat=4):
        text = "".join("so"[k - 1] for k, _ in itertools.groupby(path) if k)
        expected[text] += chances[range(4), path].prod()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("scenetext_torch.reader.search._BEAM", 99)
        readings = rival_readings(chances[:, 0], chances[:, 1:], "so", prior_of(language=0.3))
    assert readings == pytest.approx(expected)


@pytest.mark.parametrize(
    ("characters", "text"),
    [
        ([{"5": 0.7, "S": 0.3}, *"ALE. SO"], "SALE. SO"),
        ([*"SA", {"I": 0.6, "L": 0.4}, "E"], "SALE"),
        ([*"SAL", {"I": 0.6, "O": 0.4}], "SALI"),
        ([{"5": 0.9995, "S": 0.0005}, *"ALE"], "5ALE"),
        ([{"5": 0.9, "S": 0.1}, {"0": 0.9, "O": 0.1}, *"10"], "5010"),
    ],
)
def test_the_prior_settles_doubts_and_bends_nothing_clear(characters, text):
    spelling = Vocabulary(ALPHABET).spell(*frames(*characters), prior_of(language=0.4))
    assert spelling.text == text and len(spelling.boxes) == len(text)


def test_training_scores_texts_as_prediction_does():
    prior = prior_of(
        language=0.4, word_odds=-1, letter_cost=2.5, insertion=0.2, odd_case=-1, sharpness=0.8
    )
    readings = {"Sale so": 0.3, "SaLe,5o": 0.4, "sales": 0.1}
    rivals = rivals_of([readings], [TrueWord(np.zeros((4, 2)), "Sale so")], prior.lexicon)
    expected = [0.8 * math.log(chance) + prior(text) for text, chance in readings.items()]
    assert crf_scores(prior.weights, rivals)[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("truth", "sign"), [("SALE", 1), ("5ALE", -1)])
def test_the_weight_of_language_is_learned(truth, sign):
    readings, truths = [{"SALE": 0.5, "5ALE": 0.5}] * 50, [TrueWord(np.zeros((4, 2)), truth)] * 50
    weights = learn_weights(rivals_of(readings, truths, prior_of().lexicon), PriorWeights())
    assert sign * weights.language > 0.3


@given(st.integers(0, 1000))
def test_the_alignment_is_the_likeliest_ctc_path(seed):
    rng = np.random.default_rng(seed)
    chances, text = rng.dirichlet(np.ones(3), 5), rng.integers(1, 3, rng.integers(1, 4)).tolist()
    paths = itertools.product(range(3), repeat=5)
    chance, path = max(
        (chances[range(5), path].prod(), path)
        for path in paths
        if [k for k, _ in itertools.groupby(path) if k] == text
    )
    score, places = _align([[k - 1] for k in text], chances[:, 0], chances[:, 1:], slice(0, 5))
    assert score == pytest.approx(math.log(chance))
    assert [path[frame] for frame, _ in places] == [index + 1 for _, index in places] == text
