import itertools
import string

import numpy as np
import pytest
import torch

from scenetext_torch import InputError
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.geometry import quads_of
from scenetext_torch.reader.alphabet import EUROPEAN, FIRST_LETTER, FOREIGN, SPACE
from scenetext_torch.reader.crops import CropBatch, RectifiedCrop
from scenetext_torch.reader.decoding import Vocabulary, frame_middles
from scenetext_torch.reader.network import UPRIGHT, Reader, ReaderOutput
from scenetext_torch.reader.reading import Framing, Reading, _surest
from scenetext_torch.training.reader.losses import confined_ctc, reader_batch, reader_losses
from scenetext_torch.training.reader.samples import ReaderSample

ALPHABET = "015OSALEIlo."


def frames(*characters):
    """Each character is a dict of chances, on one frame between blank ones."""
    chances = np.full((2 * len(characters) + 1, FIRST_LETTER + len(ALPHABET)), 1e-6)
    chances[::2, 0] = 1
    codes = {c: FIRST_LETTER + k for k, c in enumerate(ALPHABET)} | {" ": SPACE, "?": FOREIGN}
    for index, character in enumerate(characters):
        for letter, chance in (
            character if isinstance(character, dict) else {character: 1}
        ).items():
            chances[2 * index + 1, codes[letter]] = chance
    return chances, frame_middles(len(chances)) + np.array([-2, -9, 2, 9])


@pytest.mark.parametrize(
    ("characters", "options", "text"),
    [
        (" All  SO ", {}, "All SO"),
        ([{"5": 0.7, "S": 0.3}, *"ALE."], {}, "5ALE."),
        ([{"5": 0.7, "S": 0.3}, *"ALE. SO"], {"words": ["sale", "sole"]}, "SALE. SO"),
        ("SOLE", {"words": ["sale"]}, "SOLE"),
        ([{"5": 0.6, "S": 0.4}, {"0": 0.6, "O": 0.4}], {"words": ["so"]}, "50"),
        ([{"S": 0.7, "5": 0.3}, {"O": 0.7, "0": 0.3}], {"characters": "015"}, "50"),
    ],
)
def test_spelling(characters, options, text):
    assert Vocabulary(ALPHABET, **options).spell(*frames(*characters)).text == text


def test_a_foreign_character_stays_with_little_confidence():
    spelling = Vocabulary(ALPHABET).spell(*frames("A", {"?": 0.9, "E": 0.1}))
    assert spelling.text == "AE" and spelling.confidence == pytest.approx([1, 0.1], abs=1e-3)
    assert spelling.boxes[:, 0].tolist() == [1, 5]


@pytest.mark.parametrize(
    "options", [{"characters": "z"}, {"characters": ""}, {"words": "SO"}, {"words": ["zz"]}]
)
def test_a_vocabulary_that_allows_nothing_is_refused(options):
    with pytest.raises(InputError):
        Vocabulary(ALPHABET, **options)


@pytest.mark.parametrize("spelling", [[1, 2], [1, 1], [2, 0]])
def test_confined_ctc_sums_the_allowed_paths(spelling):
    scores = (torch.randn(1, 5, 4).double().log_softmax(2)[..., :3]).requires_grad_()
    allowed = torch.ones(1, 5, 3, dtype=torch.bool)
    allowed[0, 3:, 1] = allowed[0, 0, 2] = False
    paths = [
        scores[0, range(5), path].sum()
        for path in itertools.product(range(3), repeat=5)
        if allowed[0, range(5), path].all()
        and [k for k, _ in itertools.groupby(path) if k] == [k for k in spelling if k]
    ]
    expected = -torch.stack(paths).logsumexp(0)
    loss = confined_ctc(scores, allowed, allowed[..., 0], torch.tensor([spelling]))[0]
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(v, scores) for v in (loss, expected)))


def test_no_word_of_a_strip_sees_another(context):
    noise = np.random.default_rng(0)
    words = [
        RectifiedCrop(noise.integers(0, 255, (32, w, 3), np.uint8), np.eye(3)) for w in (12, 80, 44)
    ]
    together = context.reader.read_strip(CropBatch.of(words))
    alone = [context.reader.read_strip(CropBatch.of([word])) for word in words]
    for name in ("letters", "boxes", "kinds"):
        parts = torch.cat([getattr(found, name) for found in alone])
        torch.testing.assert_close(getattr(together, name), parts, atol=1e-3, rtol=1e-3)


def test_an_adopted_alphabet_keeps_each_known_letter(context):
    reader = Reader("жb7", context.settings.reader).eval()
    reader.adopt(context.reader)
    strip = CropBatch.of(
        [RectifiedCrop(np.random.default_rng(0).integers(0, 255, (32, 40, 3), np.uint8), np.eye(3))]
    )
    known = [FIRST_LETTER + context.settings.alphabet.index(c) for c in "b7"]
    torch.testing.assert_close(
        reader.read_strip(strip).letters[:, -2:], context.reader.read_strip(strip).letters[:, known]
    )


def test_a_word_list_matches_a_final_sigma():
    greek = Vocabulary(ALPHABET.replace("S", "Σ"), words=["AΣ"])
    assert greek.spell(*frames("A", {"E": 0.8, "S": 0.2})).text == "AΣ"


def test_a_foreign_character_is_written_as_unknown_unless_characters_are_given():
    read = frames("A", {"?": 0.9, "E": 0.1})
    spelling = Vocabulary(ALPHABET, unknown=True).spell(*read)
    assert spelling.text == "A\ufffd" and spelling.confidence == pytest.approx([1, 0], abs=1e-3)
    assert Vocabulary(ALPHABET, "AE", unknown=True).spell(*read).text == "AE"


@pytest.mark.parametrize(("cased", "free"), [(True, False), (False, True)])
def test_a_label_without_case_accepts_either(cased, free):
    crop = RectifiedCrop(np.zeros((32, 12, 3), np.uint8), np.eye(3))
    word = TrueWord(quads_of([0, 0, 12, 32]), "L5", cased=cased)
    letters = torch.from_numpy(frames("l", "5")[0][[0, 1, 2, 3, 4, 4]]).log()

    def reader(_):
        return ReaderOutput(letters, torch.zeros(6, 4), torch.zeros(1, 3))

    reader.alphabet, reader.read_strip = ALPHABET, reader
    loss = reader_losses(reader, reader_batch([ReaderSample(crop, UPRIGHT, word)], ALPHABET))
    assert (loss["spelling"].item() < 0.01) == free


def test_the_alphabet_has_what_the_docs_promise():
    pangrams = "zażółć gęślą jaźń příliš žluťoučký kůň ďábelské ódy "
    pangrams += "árvíztűrő țărișoară çağrı şiş ģķļņūīē ėįų ħġċ ĺľŕô đ"
    assert set(EUROPEAN) >= {
        *string.printable[:94],
        *"©®™±×÷²³½§¥¢µ…‘’“”–—İß",
        *(pangrams + pangrams.upper()).replace(" ", ""),
    }
    assert len(set(EUROPEAN)) == len(EUROPEAN)


def test_a_framing_pads_and_stretches_a_word():
    image, quad = np.zeros((100, 200, 3), "u1"), quads_of([40, 40, 160, 60])
    crop = Framing(1.5, 0.25).cut(image, quad, 1)
    expected = RectifiedCrop.cut(image, quads_of([40, 35, 160, 65]), 1.5)
    assert crop.matrix == pytest.approx(expected.matrix)


@pytest.mark.parametrize(("posterior", "text"), [(0.9, "SO"), (0.4, "50"), (np.nan, "50")])
def test_the_language_model_chooses_among_framings_if_it_judged_them_all(posterior, text):
    def reading(text, posterior, legibility):
        each = np.full(len(text), posterior)
        return Reading(text, each, each, np.zeros((len(text), 4, 2)), 0, np.zeros(3), legibility)

    rivals = [reading("50", 0.5, 0.8), reading("SO", posterior, 0.7), reading("", 1, 0)]
    assert _surest(rivals).text == text
