"""Clean print must come out exactly right. Each line stands for a kind of fault."""

import math

import pytest
from PIL import Image, ImageDraw, ImageFont

from scenetext_torch.data.rendering.typefaces import BUNDLED
from scenetext_torch.images import read_image
from scenetext_torch.inference.detector import DetectOptions


def printed(text, size=26, face="Caladea-Regular.ttf", align="left"):
    style = {"font": ImageFont.truetype(BUNDLED / face, size), "align": align, "spacing": size / 2}
    right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((size, size), text, **style)[2:]
    image = Image.new("RGB", (int(right) + size, int(bottom) + size), "white")
    ImageDraw.Draw(image).text((size, size), text, "black", **style)
    return image


@pytest.mark.parametrize(
    "text",
    [
        "Balance -42.90",
        "Low -7°C",
        "Paid £55.96",
        "Fee 2,480.00",
        "An infection spreads",
        "We go so far",
        "It is a long way",
        "Set n < 8 in [3]",
        "Wyjście awaryjne",
    ],
)
def test_a_line(context, text):
    assert context.predict(printed(text))[0].text == text


def test_an_apostrophe_is_written_as_it_is_typed_unless_that_is_forbidden(context):
    image = printed("The miller’s dog")
    assert context.predict(image)[0].text == "The miller's dog"
    assert context.predict(image, characters="Thedogmilrs’")[0].text == "The miller’s dog"


@pytest.mark.parametrize("text", ["12.40\n3\n8\n0.00\n-5.25", "6\n2\n9", "3\n0\n5\n8\n0\n4"])
def test_a_column_of_figures(context, text):
    assert context.predict(printed(text, align="right"))[0].text == text


@pytest.mark.parametrize("bend", [1, -1])
def test_a_curved_word_is_read_along_its_curve(context, bend):
    image, font = (
        Image.new("RGB", (420, 420), "white"),
        ImageFont.truetype(BUNDLED / "Karla-Bold.otf", 50),
    )
    for index, letter in enumerate("HARBOURS"):
        angle, tile = bend * 0.25 * (index - 3.5), Image.new("L", (80, 80))
        ImageDraw.Draw(tile).text((40, 40), letter, 255, font, "mm")
        x, y = 170 + bend * 140 * math.sin(angle), 170 - bend * 140 * math.cos(angle)
        image.paste("navy", (round(x), round(y)), tile.rotate(-math.degrees(angle), Image.BICUBIC))
    (word,) = context.predict(image)[0].words
    assert word.text == "HARBOURS" and len(word.polygon) == 14


def test_the_explanation_names_each_winner_and_its_rivals(context):
    image = printed("Paid £55.96")
    batch = [context.prepare(read_image(image))]
    with context.predicting():
        contests = context.contests(context.detect_characters(batch), batch, DetectOptions())
    words = {word.text: word.confidence for word in context.predict(image, threshold=0)[0].words}
    assert {own[0].text: own[0].after[0] for own in contests} == pytest.approx(words)
    assert all(sum(winner.after) >= sum(own.after) for winner, *rest in contests for own in rest)
    assert sum(map(len, contests)) > len(words)


def test_small_print_inside_the_box_of_a_large_word_is_kept(context):
    image = printed("Polyp", 150, "Karla-Bold.otf")
    ImageDraw.Draw(image).text(
        (160, 294), "since 1984", "black", ImageFont.truetype(BUNDLED / "Karla-Bold.otf", 26)
    )
    assert sorted(context.predict(image)[0].text.split()) == ["1984", "Polyp", "since"]
