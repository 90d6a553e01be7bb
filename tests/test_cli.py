import json

import numpy as np
import pytest
from PIL import Image

from scenetext_torch.cli import main


@pytest.fixture
def photos(tmp_path, sign, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos/día=1").mkdir(parents=True)
    for name in ("a.png", "a.JPG", "día=1/b.png"):
        sign()[0].save(tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_text_goes_to_standard_output(photos, capsys):
    assert main(["detect", "photos/a.png", "--model", "swt_crf"]) == 0
    assert capsys.readouterr().out.upper() == "FRESH BREAD\nDAKAR\n"


def test_a_folder_is_mirrored_and_a_bad_file_is_reported(photos, capsys, tmp_path):
    (photos / "broken.jpg").write_text("no")
    call = [
        "detect",
        "photos",
        "--format",
        "jsonl",
        "--out",
        "out",
        "--overlay",
        "--masks",
        "strokes",
    ]
    assert main(call) == 1
    output = capsys.readouterr()
    records = [json.loads(line) for line in output.out.splitlines()]
    assert [set(record) == {"image", "error"} for record in records] == [False, False, True, False]
    word = records[0]["lines"][0]["words"][0]
    assert list(word) == ["text", "confidence", "box", "quad", "characters"]
    assert "broken.jpg" in output.err
    written = {p.relative_to(tmp_path / "out").as_posix() for p in (tmp_path / "out").rglob("*.*")}
    suffixes = (".json", ".overlay.jpg", ".mask.png")
    assert written == {
        stem + suffix for stem in ("a.png", "a.JPG", "día=1/b") for suffix in suffixes
    }


def test_extract_writes_text_as_255(tmp_path, sign):
    image, _, ink = sign([("Bakery", 6, -2)], size=(180, 64))
    image.save(tmp_path / "word.jpg", quality=95)
    assert main(["extract", str(tmp_path / "word.jpg"), "--out", str(tmp_path)]) == 0
    assert (np.array(Image.open(tmp_path / "word.png")) == 255 * np.array(ink)).mean() > 0.94


def test_no_file_of_the_user_is_overwritten(photos, capsys):
    (photos / "día=1/b.txt").write_text("a caption")
    (photos / "b.png").write_bytes((photos / "a.png").read_bytes())
    before = {path: path.read_bytes() for path in photos.rglob("*.*")}
    assert main(["detect", "photos", "--out", "photos"]) == 2
    assert main(["extract", "photos", "--out", "photos/día=1"]) == 2
    assert {path: path.read_bytes() for path in photos.rglob("*.*")} == before


def test_earlier_results_are_not_taken_for_inputs(photos, capsys):
    for _ in range(2):
        assert main(["detect", "photos", "--out", "photos/out", "--overlay"]) == 0
        assert capsys.readouterr().out.count("==>") == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("extract photos/a.png --out photos", "overwrite the input"),
        ("detect photos --overlay", "--out"),
        ("detect photos --model superpixel_crf", "cannot detect"),
        ("detect photos --model nothing", "neither"),
        ("detect photos --device abacus", "device abacus"),
        ("detect photos --threshold 3", "0 to 1"),
    ],
)
def test_a_wrong_call_exits_with_2(photos, capsys, call, message):
    assert main(call.split()) == 2
    assert message in capsys.readouterr().err
