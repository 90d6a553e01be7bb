"""Labels as tools and people really write them. Each is of a 300×120 image, `my shop (1).png`."""

import json

import numpy as np
import pytest
from PIL import Image

from scenetext_torch import InputError
from scenetext_torch.cli import main
from scenetext_torch.data.photographs import from_labels
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.ops.geometry import quads_of

NAME, BOX = "my shop (1).png", [30, 24, 210, 72]
LEVEL = quads_of(BOX).tolist()
PERCENT = {"x": 10, "y": 20, "width": 60, "height": 40}
SIZE = {"original_width": 300, "original_height": 120}


def paddle(*regions):
    return f"shop/{NAME}\t" + json.dumps([{"transcription": t, "points": p} for t, p in regions])


def studio(**value):
    results = [{"id": "k", "value": own, **SIZE} for own in (value, value | {"text": ["BAKERY"]})]
    task = {"data": {"ocr": "/data/upload/3/00c0ffee-my_shop_1.png"}}
    return json.dumps([task | {"annotations": [{"result": results}]}])


def labelme(width, height, points):
    shapes = [{"label": "BAKERY", "shape_type": "rectangle", "points": points}]
    return json.dumps(
        {"imagePath": NAME, "imageWidth": width, "imageHeight": height, "shapes": shapes}
    )


@pytest.fixture
def words(tmp_path):
    Image.new("RGB", (300, 120)).save(tmp_path / NAME)

    def read(name, text):
        (tmp_path / name.replace("NAME", NAME[:-4])).write_text(text, "utf-8")
        return DATA_SETS["folder"].test(tmp_path).items[0].words

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gt_NAME.txt", "30,30,90,24,150,24,210,30,210,72,150,66,90,66,30,72,BAKERY"),
        ("gt_NAME.txt", "30,24,120,24,210,24,210,72,120,72,30,72,####BAKERY"),
        ("gt_NAME.txt", "30,24,210,24,210,72,30,72,Latin,BAKERY"),
        ("gt_NAME.txt", '"30";"24,0";"209";"71";"BAKERY";;\r\n;;;;;;\r\n'),
        ("gt_NAME.txt", "30,24,209,71,BAKERY,\n,,,,,\n"),
        ("gt_NAME.txt", "30\t24\t209\t71\tBAKERY\t\t\n"),
        *(
            ("Label.txt", paddle(("BAKERY", (LEVEL[k:] + LEVEL[:k])[::way])))
            for k in range(4)
            for way in (1, -1)
        ),
        ("gt_list.txt", paddle(("BAKERY", LEVEL))),
        ("train_det.txt", paddle(("BAKERY", LEVEL))),
        ("a.json", studio(**PERCENT)),
        ("a.json", studio(x=70, y=60, width=-60, height=-40)),
        (
            "a.json",
            json.dumps(
                [
                    {
                        "ocr": f"/{NAME}",
                        "bbox": [PERCENT | SIZE],
                        "label": [PERCENT | SIZE],
                        "transcription": "BAKERY",
                    }
                ]
            ),
        ),
        ("a.json", labelme(300, 120, [[210, 72], [30, 24]])),
        ("a.json", labelme(600, 240, [[60, 48], [420, 144]])),
        (
            "a.xml",
            f"""<annotations><meta><task><labels><label><name>wall</name></label>
            <label><name>sign</name><attributes><attribute><name>says</name>
            <input_type>text</input_type></attribute></attributes></label></labels></task></meta>
            <image name="{NAME}" width="150" height="60"><mask label="wall"/>
            <box label="sign" xtl="15" ytl="12" xbr="105" ybr="36">
            <attribute name="says">BAKERY</attribute></box></image></annotations>""",
        ),
        (
            "words.xml",
            f"""<tagset><image><imageName>{NAME}</imageName>
            <taggedRectangle x="30" y="24" width="180" height="48"><tag>BAKERY</tag>
            <segmentation/></taggedRectangle></image></tagset>""",
        ),
    ],
)
def test_each_gives_one_level_word(words, name, text):
    (word,) = words(name, text)
    assert (word.text, word.ignored, word.characters) == ("BAKERY", False, None)
    np.testing.assert_allclose(word.quad, LEVEL, atol=1e-3)


@pytest.mark.parametrize(
    "text", ["1,000", "12,50", "2024", "1,234,567", "Latin", "Oh, no", "01,02,03,04"]
)
def test_a_text_after_a_quadrilateral_stays_text(words, text):
    (word,) = words("gt_NAME.txt", f"30,24,210,24,210,72,30,72,{text}")
    assert word.text == text and word.quad.tolist() == LEVEL


def test_placeholders_are_no_text(words):
    found = words("Label.txt", paddle(*((text, LEVEL) for text in ("TEMPORARY", "待识别", "*"))))
    assert [(w.text, w.ignored) for w in found] == [(None, False), (None, False), (None, True)]


def test_a_checked_image_has_no_text_and_an_unchecked_one_is_left_out(words, tmp_path, caplog):
    for name in ("checked.png", "waiting.png"):
        Image.new("RGB", (9, 9)).save(tmp_path / name)
    (tmp_path / "fileState.txt").write_text(f"C:\\shop\\{NAME}\t1\nC:\\shop\\checked.png\t1\n")
    words("Label.txt", paddle(("BAKERY", LEVEL)))
    found = {item.name: len(item.words) for item in from_labels(tmp_path).items}
    assert found == {"checked": 0, NAME[:-4]: 1} and "waiting.png" in caplog.text


def test_an_upload_is_the_truth_of_its_images_results(tmp_path, capsys):
    (tmp_path / "truth.json").write_text(studio(**PERCENT))
    (found := tmp_path / f"res_{NAME[:-4]}.txt").write_text("30,24,209,71,BAKERY")
    main(
        [
            "score",
            "--truth",
            str(tmp_path / "truth.json"),
            "--found",
            str(found),
            "--format",
            "json",
        ]
    )
    assert json.loads(capsys.readouterr().out)["end_to_end"]["f"] == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.json",
            labelme(120, 300, [[9, 9], [50, 50]]),
            "120×300 pixels, but this one has 300×120",
        ),
        ("gt_NAME.txt", "0.1,0.2,0.7,0.6,BAKERY", "0 to 1"),
        ("gt_NAME.txt", "3 0.4 0.4 0.6 0.4", "0 to 1"),
        ("gt_NAME.txt", "900,24,990,72,BAKERY", "wholly outside"),
        ("coco.json", '{"images": [], "annotations": []}', "coco.json.*CVAT and LabelMe"),
        ("labels.json", '{"a.png": {"polygons": []}}', "labels.json.*CVAT and LabelMe"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_labels_that_would_damage_a_model_are_refused(words, name, text, message):
    with pytest.raises(InputError, match=message):
        words(name, text)


def test_a_set_without_any_word_can_be_scored_but_not_trained_on(words, tmp_path):
    assert words("gt_NAME.txt", "") == ()
    with pytest.raises(InputError, match="no word at all"):
        DATA_SETS["folder"].training(tmp_path)


OFFICIAL = {
    "icdar2013": {
        "seen": "Challenge2_Training_Task12_Images/10{}.jpg "
        "Challenge2_Training_Task1_GT/gt_10{}.txt "
        "Challenge2_Training_Task2_GT/10{}_GT.bmp Challenge2_Training_Task3_Images_GT/word_{}.png",
        "unseen": "Challenge2_Test_Task12_Images/img_{}.jpg Challenge2_Test_Task1_GT/gt_img_{}.txt "
        "Challenge2_Test_Task2_GT/gt_img_{}.png",
    },
    "icdar2015": {
        "seen": "ch4_training_images/img_{}.jpg "
        "ch4_training_localization_transcription_gt/gt_img_{}.txt",
        "unseen": "ch4_test_images/img_{}.jpg Challenge4_Test_Task1_GT/gt_img_{}.txt",
    },
}


@pytest.mark.parametrize("as_folder", [False, True])
@pytest.mark.parametrize("name", OFFICIAL)
def test_the_official_downloads_side_by_side(tmp_path, name, as_folder):
    shape = "1,1,8,8" if name == "icdar2013" else "1,1,8,1,8,8,1,8"
    for text, patterns in OFFICIAL[name].items():
        for path in (tmp_path / own.format(k) for own in patterns.split() for k in range(1, 5)):
            path.parent.mkdir(exist_ok=True)
            if path.suffix == ".txt":
                path.write_text(f"{shape},{text}")
                continue
            Image.new("RGB", (12, 12)).save(path)
            if "Task2" in path.parent.name:
                path.with_suffix(".txt").write_text('0 0 0 4 4 1 1 8 8 "a"')
    data_set = DATA_SETS["folder" if as_folder else name]
    split, test = data_set.training(tmp_path), data_set.test(tmp_path)
    assert {item.words[0].text for item in split.training.items + split.validation.items} == {
        "seen"
    }
    assert [item.words[0].text for item in test.items] == ["unseen"] * 4
    for part in (split.training, test):
        assert (part[0].truth.mask is not None) == (name == "icdar2013")


@pytest.mark.parametrize("width", ["100", "N/A", float("nan"), -100])
def test_a_size_in_an_export_is_a_number_or_is_refused(tmp_path, width):
    Image.new("RGB", (200, 100)).save(tmp_path / "a.png")
    shape = {"label": "UP", "points": [[10, 5], [40, 20]], "shape_type": "rectangle"}
    export = {"imagePath": "a.png", "imageWidth": width, "imageHeight": 50, "shapes": [shape]}
    (tmp_path / "a.json").write_text(json.dumps(export))
    if width == "100":
        assert from_labels(tmp_path).items[0].words[0].box.tolist() == [20, 10, 80, 40]
    else:
        with pytest.raises(InputError, match=f"a.json.*{width}"):
            from_labels(tmp_path)
