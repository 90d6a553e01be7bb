import json

import numpy as np
import pytest
from PIL import Image

from scenetext_torch import InputError
from scenetext_torch.data.lines import by_words
from scenetext_torch.data.photographs import from_labels
from scenetext_torch.data.text_labels import read_boxes_or_quads
from scenetext_torch.data.truth import Sample, TrueWord, Truth
from scenetext_torch.metrics.matching import count_matches
from scenetext_torch.ops.geometry import quads_of
from scenetext_torch.results import Word
from scenetext_torch.results.formats import icdar2013_rows, icdar2015_rows
from scenetext_torch.training.context.dense_targets import dense_targets

LEVEL, DOWNWARDS = (
    [[20, 10], [60, 10], [60, 30], [20, 30]],
    [[100, 20], [100, 60], [80, 60], [80, 20]],
)


def studio(key, kind, **value):
    return {"id": key, "type": kind, "original_width": 200, "original_height": 100, "value": value}


FIRST = {"x": 10, "y": 10, "width": 20, "height": 20, "rotation": 0}
SECOND = {"x": 50, "y": 20, "width": 20, "height": 20, "rotation": 90}
EXPORTS = {
    "gt_A Ñ.txt": '20,10,60,10,60,30,20,30,é, "x"\r\n100,20,100,60,80,60,80,20',
    "words.jsonl": json.dumps(
        {
            "image": "/elsewhere/photos/a ñ.jpg",
            "lines": [
                {"words": [{"text": 'é, "x"', "box": [20, 10, 60, 30]}, {"quad": DOWNWARDS}]}
            ],
        }
    ),
    "Label.txt": "photos\\a ñ.jpg\t"
    + json.dumps(
        [{"transcription": 'é, "x"', "points": LEVEL}, {"points": DOWNWARDS, "difficult": False}]
    ),
    "project-1.json": json.dumps(
        [
            {
                "data": {"ocr": "/data/upload/1/0fa1b2c3-a%20n%CC%83.jpg"},
                "annotations": [
                    {
                        "result": [
                            studio("a", "rectangle", **FIRST),
                            studio("a", "textarea", **FIRST, text=['é, "x"']),
                            studio("b", "rectanglelabels", **SECOND),
                        ]
                    }
                ],
            }
        ]
    ),
    "annotations.xml": """<annotations><meta/><image id="0" name="a ñ.jpg" width="200" height="100">
      <polygon points="20,10;20,30;60,30;60,10"><attribute name="Text">é, "x"</attribute></polygon>
      <box xtl="70" ytl="30" xbr="110" ybr="50" rotation="90"/></image></annotations>""",
}


@pytest.fixture
def folder(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 200)).save(tmp_path / "a ñ.jpg", exif=exif)
    (tmp_path / "camera.json").write_text('{"iso": 100}')
    return tmp_path


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_gives_the_same_words(folder, name):
    (folder / name).write_text(EXPORTS[name], encoding="utf-8-sig")
    sample = from_labels(folder)[0]
    assert sample.image.shape == (3, 100, 200)
    assert [(word.text, word.line) for word in sample.truth.words] == [
        ('é, "x"', True),
        (None, False),
    ]
    np.testing.assert_allclose(
        [word.quad for word in sample.truth.words], [LEVEL, DOWNWARDS], atol=1e-6
    )

    Image.new("RGB", (9, 9)).save(folder / "b.png")
    with pytest.raises(InputError, match=r"no labels: .*b\.png"):
        from_labels(folder)
    (folder / "a ñ.jpg").unlink()
    (folder / "gt_b.txt").touch()
    with pytest.raises(InputError, match="have no image"):
        from_labels(folder)


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("a.jsonl", EXPORTS["words.jsonl"] + "\n{", "a.jsonl, line 2"),
        ("Label.txt", '\na.jpg\t[{"points": [[1, 2]]}]', "Label.txt, line 2"),
        ("a.json", '[{"annotations": [{}]}]', "a.json, task 1"),
        ("a.xml", '<annotations><image name="a"><mask/></image></annotations>', "a.xml, image 1"),
    ],
)
def test_a_malformed_record_names_its_place(folder, name, text, place):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=place):
        from_labels(folder)


def test_images_of_one_name_keep_their_own_labels(tmp_path):
    for home in ("", "x", "y"):
        (tmp_path / home).mkdir(exist_ok=True)
        Image.new("RGB", (9, 9)).save(tmp_path / home / "1.png")
        (tmp_path / home / "gt_1.txt").write_text(f"1 1 5 5 in{home}")
    found = {item.name: item.words[0].text for item in from_labels(tmp_path).items}
    assert found == {"1.png": "in", "x/1.png": "inx", "y/1.png": "iny"}
    (tmp_path / "more.jsonl").write_text('{"image": "x/1.png", "lines": []}')
    with pytest.raises(InputError, match="two sets of labels"):
        from_labels(tmp_path)


@pytest.mark.parametrize("rows", [icdar2013_rows, icdar2015_rows])
@pytest.mark.parametrize("text", ['"a"', "1,2,3,4", "a\\", '5"', "2024"])
def test_result_files_read_back(tmp_path, rows, text):
    word = Word(text, 1, (20, 10, 60, 30), tuple(map(tuple, LEVEL)), ())
    (tmp_path / "a.txt").write_text(rows([word]))
    (read,) = read_boxes_or_quads(tmp_path / "a.txt")
    assert read.text == text and read.quad.tolist() == LEVEL


@pytest.mark.parametrize("face", ["Karla-Bold.otf", "CourierPrimeBold.otf"])
def test_a_line_teaches_its_words_but_never_fills_its_gaps(sign, face):
    text, options = "Illicit MAMMOTH in wilderness", {"size": (640, 64), "font": 34, "face": face}
    _, (box,), ink = sign([(text, 10, 10)], **options)
    sample = Sample("", None, Truth((TrueWord(quads_of(box), text, line=True),)))
    targets = dense_targets(by_words(sample).truth, 64, 640)
    row = (box[1] + box[3]) // 4
    core, known = targets.heatmaps[0, row].bool(), targets.heatmap_weights[0, row] > 0
    for space in (k for k, c in enumerate(text) if c == " "):
        end = sign([(text[:space], 10, 10)], **options)[1][0][2]
        assert not np.array(ink)[:, end + 3].any() and not (core & known)[(end + 3) // 2]
    inside = slice(box[0] // 2 + 4, box[2] // 2 - 4)
    assert (core & known)[inside].float().mean() > 0.4 and not (known & ~core)[inside].any()


def test_words_found_in_a_labelled_line_count_as_that_line():
    line = TrueWord(quads_of([0, 0, 100, 20]), "no way", line=True)
    words = [TrueWord(quads_of([55, 0, 100, 20]), "way"), TrueWord(quads_of([0, 0, 45, 20]), "no")]
    assert count_matches("end_to_end", [line], words) == (1, 1, 1, 1)
    assert count_matches("iou", [line], words[:1]) == (0, 1, 0, 1)
