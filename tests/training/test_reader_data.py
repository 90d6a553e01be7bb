from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import yaml

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.screening import screened
from scenetext_torch.data.rendering.texts import Texts
from scenetext_torch.data.rendering.typefaces import Typeface, Typefaces
from scenetext_torch.reader.alphabet import EUROPEAN
from scenetext_torch.settings import parse
from scenetext_torch.training.context.config import ContextConfig
from scenetext_torch.training.reader.data import ReaderBatches
from scenetext_torch.training.reader.rendered import RenderedLines


@pytest.fixture(scope="module")
def config():
    path = Path(__file__).parents[2] / "configs/model/context_crf.yaml"
    return parse(ContextConfig, yaml.safe_load(path.read_text("utf-8"))["training"], "")


def rendered(config, alphabet=EUROPEAN):
    reader = replace(config.reader, languages={"en": 3, "pl": 1}, batch_size=8)
    return RenderedLines(config.scenes, reader, alphabet, 1.25)


def test_each_character_has_a_box_in_its_crop_in_order(config):
    lines, rng = rendered(config), Rng(0)
    samples = [own for own in (lines.sample(rng) for _ in range(300)) if own.word]
    assert len(samples) > 250 and any(" " in own.word.text for own in samples)
    for sample in samples:
        x = sample.word.characters[..., 0].mean(1)
        assert len(x) == len(sample.word.text) and sample.word.text == " ".join(
            sample.word.text.split()
        )
        assert x.min() > -2 and x.max() < sample.crop.pixels.shape[1] + 2 and x[-1] >= x[0]


def test_batches_have_one_width_and_depend_only_on_their_index(config):
    batches = ReaderBatches(rendered(config), [], "seed")
    first, second, again = (batches[k].strip.pixels for k in (0, 1, 0))
    assert (
        first.shape == second.shape and torch.equal(first, again) and not torch.equal(first, second)
    )


def test_texts_keep_to_their_alphabet():
    texts, rng = Texts("αβγ123", []), Rng(0)
    lines = [
        draw(rng)
        for draw in (texts.sign, texts.prose, texts.receipt, texts.code, texts.rare)
        for _ in range(50)
    ]
    assert set("".join(map("".join, lines))) == set("αβγ123")


def test_every_character_of_the_alphabet_is_taught_often(config):
    lines, rng = rendered(config), Rng(0)
    shares = {k: v for k, v in vars(config.reader.rendered).items() if hasattr(Texts, k)}
    kinds = rng.choices(list(shares), list(shares.values()), k=20_000)
    counts = Counter("".join(word for kind in kinds for word in getattr(lines.texts, kind)(rng)))
    assert [character for character in EUROPEAN if counts[character] < 10] == []


def test_screening_drops_symbols_and_the_false_small_letters_of_a_font_of_capitals(monkeypatch):
    faces = Typefaces().bundled
    fonts = {font.face.path.stem: font.face.characters for font in screened(faces, faces)}
    assert len(fonts) == len(faces) and "a" in fonts["Karla-Bold"]
    (capitals,) = (face for face in faces if "Bebas" in face.path.name)
    others = [face for face in faces if face is not capitals]
    assert "a" not in screened([capitals], others)[0].face.characters

    class Symbols(Typeface):
        def glyph(self, character, size):
            return super().glyph("*+^~"[ord(character) % 4], size)

    assert screened([Symbols(others[0].path, others[0].characters)], others) == []
