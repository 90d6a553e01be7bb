import numpy as np
import pytest
from PIL import Image

from scenetext_torch import InputError
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.data.text_labels import read_boxes, read_quads

XML = """<?xml version="1.0" encoding="ISO-8859-1"?><tagset><image>
<imageName>day\\A.jpg</imageName><taggedRectangles>
<taggedRectangle x="2.0" y="3.0" width="10.0" height="4.0"><tag>né</tag>
<segmentation><xOff>6.0</xOff></segmentation></taggedRectangle>
</taggedRectangles></image></tagset>"""


def written(path, text, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        '1 2 9 5 "a,b"\n-1 0 3 3 "###"',
        '\ufeff1, 2, 9, 5, "a,b"\r\n\r\n-1, 0, 3, 3, "###"\r\n',
        "1,2,9.0,5,a,b\n-1,0,3,3,###\n",
        '1.0e+00 2.0e+00 9.0e+00 5.0e+00 "a,b",\n-1 0 3 3 ###',
    ],
)
def test_boxes_in_each_published_form(tmp_path, text):
    first, second = read_boxes(written(tmp_path / "gt.txt", text))
    assert (first.box.tolist(), first.text, first.ignored) == ([1, 2, 10, 6], "a,b", False)
    assert (second.box.tolist(), second.ignored) == ([-1, 0, 4, 4], True)


def test_quads_with_and_without_words(tmp_path):
    words = read_quads(written(tmp_path / "gt.txt", "\ufeff0,0,4,1,4,3,0,2,1,000\n0,0,4,1,4,3,0,2"))
    assert [word.text for word in words] == ["1,000", None]
    assert words[1].quad.tolist() == [[0, 0], [4, 1], [4, 3], [0, 2]]


@pytest.mark.parametrize("line", ["1 2 x 5", "1 2 3", "9 2 1 5 a"])
def test_a_malformed_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match=r"gt\.txt, line 2"):
        read_boxes(written(tmp_path / "gt.txt", f"1 2 3 4 a\n{line}"))


def test_icdar2003_layout(tmp_path):
    written(tmp_path / "SceneTrialTest/segmentation.xml", XML, "latin-1")
    with pytest.raises(InputError, match=r"missing: day/A\.jpg"):
        DATA_SETS["icdar2003"].test(tmp_path)
    (tmp_path / "SceneTrialTest/day").mkdir()
    Image.new("RGB", (20, 10)).save(tmp_path / "SceneTrialTest/day/a.JPG")
    (word,) = DATA_SETS["icdar2003"].test(tmp_path)[0].truth.words
    assert (word.text, word.box.tolist()) == ("né", [2, 3, 12, 7])
    assert word.characters[:, :2, 0].tolist() == [[2, 8], [8, 12]]
    with pytest.raises(InputError, match=r"(?s)SceneTrialTrain.*Get it from.*segmentation\.xml"):
        DATA_SETS["icdar2003"].training(tmp_path)


def test_icdar2013_masks_and_unpaired_files(tmp_path):
    picture = np.full((4, 8, 3), 255, np.uint8)
    picture[1:3, 1] = 255, 0, 9
    for name in ("7.png", "7_GT.bmp"):
        Image.fromarray(picture).save(tmp_path / name)
    written(tmp_path / "gt_7.txt", '1 1 2 2 "l"')
    written(tmp_path / "7_GT.txt", '255 0 9 1 1 1 1 1 2 "l"\n\n#1 1 1 6 0 6 0 7 1 " "\n')
    truth = DATA_SETS["icdar2013"].test(tmp_path)[0].truth
    assert truth.mask[1].tolist() == [0, 1, 0, 0, 0, 0, 2, 2]
    assert truth.words[0].characters.tolist() == [[[1, 1], [2, 1], [2, 3], [1, 3]]]
    Image.fromarray(picture).save(tmp_path / "8.png")
    with pytest.raises(InputError, match=r"no labels.*8\.png"):
        DATA_SETS["icdar2013"].test(tmp_path)


@pytest.mark.parametrize(
    ("name", "images", "words"), [("icdar2003", 249, 1107), ("icdar2015", 91, None)]
)
def test_published_counts(real_data, name, images, words):
    items = DATA_SETS[name].test(real_data(name)).items
    assert len(items) == images
    assert words in (None, sum(len(item.words) for item in items))


def test_no_photograph_crosses_a_split_under_either_name(real_data):
    def sizes(*parts):
        return {item.path.read_bytes()[-4000:] for part in parts for item in part.items}

    sets = [(DATA_SETS[name], real_data(name)) for name in ("icdar2003", "icdar2013")]
    splits = [data_set.training(root) for data_set, root in sets]
    training, validation = (
        sizes(*(s.training for s in splits)),
        sizes(*(s.validation for s in splits)),
    )
    reported = sizes(*(data_set.test(root) for data_set, root in sets))
    assert len(training) > 150 and len(validation) > 50
    assert not training & validation and not (training | validation) & reported
