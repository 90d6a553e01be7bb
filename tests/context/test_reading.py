import numpy as np
import pytest
from PIL import Image, ImageFilter

from scenetext_torch import InputError
from scenetext_torch.ops.boxes import box_iou
from scenetext_torch.ops.geometry import quads_of


@pytest.mark.parametrize(
    "text",
    [
        "Hello",
        "£12.50",
        "100% COOL",
        "www.shop.org",
        "Café Müller",
        "31/12/2019",
        "X7K-4Q9",
        "Cocoa",
    ],
)
def test_it_spells_what_signs_say(context, sign, text):
    (scene,) = context.predict(sign([(text, 40, 80)], face="Caladea-Bold.ttf")[0])
    assert scene.text == text
    assert "".join(c.text for word in scene.words for c in word.characters) == text.replace(" ", "")


def test_each_character_has_its_own_box(context, sign):
    image, true, _ = sign(
        [(c, 40 + 33 * k, 80) for k, c in enumerate("Ropeway")], face="CourierPrimeBold.otf"
    )
    (word,) = context.predict(image)[0].words
    assert (
        box_iou(np.array([c.box for c in word.characters]), np.array(true)).diagonal().min() > 0.6
    )
    assert min(character.confidence for character in word.characters) > 0.5


def test_letters_in_a_column_are_read_downwards(context, sign):
    image = sign([(c, 100, 20 + 50 * k) for k, c in enumerate("HOTEL")], size=(240, 320))[0]
    assert context.predict(image)[0].text == "HOTEL"


def test_blur_lowers_the_text_confidence(context, sign):
    image = sign([("Breakfast", 100, 80)])[0]
    (sharp,), (blurred,) = (
        context.predict(i)[0].words for i in (image, image.filter(ImageFilter.GaussianBlur(6)))
    )
    assert sharp.text_confidence > 0.9 and blurred.text_confidence < sharp.text_confidence - 0.05


@pytest.mark.xfail(strict=True, reason="a known word's characters stay at 0.98 through this blur")
def test_blurred_text_is_reported_with_less_confidence(context, sign):
    image = sign([("Breakfast", 100, 80)])[0]
    (sharp,), (blurred,) = (
        context.predict(i)[0].words for i in (image, image.filter(ImageFilter.GaussianBlur(6)))
    )
    sure = [np.mean([c.confidence for c in word.characters]) for word in (sharp, blurred)]
    assert sure[0] > 0.9 and sure[1] < sure[0] - 0.05


def test_given_boxes_give_one_word_each_in_order(context, sign):
    image, (fresh, bread, dakar), ink = sign()
    given = [dakar, quads_of(fresh)[::-1], [*fresh[:2], *bread[2:]], [900, 900, 950, 950]]
    scene, empty = context.predict([image, image], boxes=[given, []], masks=True)
    assert [word.text for word in scene.words] == ["DAKAR", "FRESH", "FRESH BREAD", ""]
    assert scene.words[0].box == dakar and scene.words[1].quad[0] == fresh[:2]
    assert (scene.mask & np.array(ink)).sum() / (scene.mask | np.array(ink)).sum() > 0.8
    assert empty.words == ()


@pytest.mark.parametrize(
    "turn", [Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270]
)
def test_a_given_box_is_read_the_right_way_round(context, sign, turn):
    image, _, ink = sign([("Breakfast", 100, 80)])
    (scene,) = context.predict(image.transpose(turn), boxes=[[ink.transpose(turn).getbbox()]])
    assert scene.text == "Breakfast"


@pytest.mark.parametrize(
    "boxes", [[], [[], []], [[1, 2, 3, 4]], [[[5, 5, 2, 9]]], [[[0, 0, np.nan, 1]]]]
)
def test_bad_boxes_are_refused(context, sign, boxes):
    with pytest.raises(InputError, match="box"):
        context.predict(sign()[0], boxes=boxes)


def test_a_word_list_bends_nothing_that_is_clear(context, sign):
    image = sign([("BREAK", 40, 40), ("5010", 40, 140)])[0]
    assert context.predict(image, words=["bread", "solo"])[0].text == "BREAK\n5010"
    digits = context.predict(image, characters="0123456789", threshold=0.1)[0].words
    assert digits[0].text.isdigit() and digits[1].text == "5010"
    assert max(character.confidence for character in digits[0].characters) < 0.5


def test_the_papers_detector_has_no_reader(swt, sign):
    with pytest.raises(InputError, match="use context_crf"):
        swt.predict(sign()[0], words=["bread"])


@pytest.mark.parametrize("degrees", [90, 180, 270, 140])
def test_the_lines_of_a_turned_sign_keep_their_order(context, sign, degrees):
    image = sign([("FIRST", 150, 130), ("SECOND", 150, 200), ("THIRD", 150, 270)], size=(480, 480))[
        0
    ]
    image = image.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=image.getpixel((0, 0)))
    assert context.predict(image)[0].text == "FIRST\nSECOND\nTHIRD"
