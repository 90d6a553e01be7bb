import json
import os
import sys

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
    assert list(word) == [
        "text",
        "confidence",
        "text_confidence",
        "box",
        "quad",
        "polygon",
        "characters",
    ]
    assert "broken.jpg" in output.err
    written = {p.relative_to(tmp_path / "out").as_posix() for p in (tmp_path / "out").rglob("?*.*")}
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
        ("detect photos --resume", "--out"),
        ("detect photos --grow 2", "--masks"),
        ("detect photos --boxes photos", "no boxes for"),
        ("detect photos --words nothing.txt", "nothing.txt"),
        ("detect photos --characters ж", "cannot read ж"),
        ("score --truth photos --found photos", "no labels"),
        ("detect photos --model superpixel_crf", "cannot detect"),
        ("detect photos --model nothing", "neither"),
        ("detect photos --device abacus", "device abacus"),
        ("detect photos --threshold 3", "0 to 1"),
    ],
)
def test_a_wrong_call_exits_with_2(photos, capsys, call, message):
    assert main(call.split()) == 2
    assert message in capsys.readouterr().err


def test_resume_redoes_only_what_is_missing_or_stale(photos, sign, capsys, tmp_path):
    def rewritten(*more):
        files = {path: path.stat().st_mtime_ns for path in (tmp_path / "photos").rglob("*.json")}
        call = ["detect", "photos", "--format", "jsonl", "--out", "photos", "--resume", *more]
        assert main(call) == 0 and len(capsys.readouterr().out.splitlines()) == 3
        now = (tmp_path / "photos").rglob("*.json")
        return sorted(path.name for path in now if files.get(path) != path.stat().st_mtime_ns)

    assert len(rewritten()) == 3
    with (photos / ".scenetext-journal").open("a") as journal:
        journal.write('\n["cut sho')
    assert rewritten() == []
    (photos / "a.png.json").unlink()
    sign([("HOUSE", 40, 40)])[0].save(photos / "día=1/b.png")
    assert rewritten() == ["a.png.json", "b.json"]
    assert "HOUSE" in (photos / "día=1/b.json").read_text()
    assert len(rewritten("--no-read")) == 3
    (photos / "a.png.json").write_text("corrected by its user")
    assert rewritten("--no-read") == []
    assert main(["detect", "photos", "--format", "jsonl", "--out", "photos"]) == 2


def test_no_other_images_result_and_no_stray_file_is_overwritten(photos, capsys, tmp_path):
    (photos / "día=1/b.png").rename(photos / "día=1/a.png")
    assert main(["detect", "photos/a.png", "--out", "out"]) == 0
    assert main(["detect", "photos/día=1/a.png", "--out", "out"]) == 2
    assert main(["extract", "photos/a.JPG", "--out", "photos/día=1"]) == 2
    assert main(["detect", "photos/a.png", "--out", "out", "--no-read"]) == 0
    assert (tmp_path / "out/a.txt").read_text().count(",") == 9
    (photos / "a.png").write_text("damaged")
    assert main(["detect", "photos/a.png", "--out", "out"]) == 1
    assert (tmp_path / "out/a.txt").read_text().count(",") == 9


def test_a_name_too_long_for_its_results_stops_only_that_image(photos, capsys, tmp_path):
    (photos / "a.png").rename(photos / f"{'a' * 248}.png")
    assert main(["detect", "photos", "--out", "out", "--overlay"]) == 1
    assert "too long" in capsys.readouterr().err and (tmp_path / "out/día=1/b.txt").exists()


def test_boxes_follow_the_folders_of_their_images(photos, capsys, tmp_path, sign):
    (photos / "a.JPG").unlink()
    (photos / "día=1/b.png").rename(photos / "día=1/a.png")
    (tmp_path / "boxes/día=1").mkdir(parents=True)
    for name, box in zip(("gt_a.txt", "día=1/gt_a.txt"), sign()[1], strict=False):
        (tmp_path / "boxes" / name).write_text(",".join(map(str, box)) + ",01 23 45 67")
    assert main(["detect", "photos", "--boxes", "boxes"]) == 0
    assert capsys.readouterr().out.splitlines()[1::2] == ["FRESH", "BREAD"]
    assert main(["detect", "photos/día=1", "--boxes", "boxes"]) == 0
    assert capsys.readouterr().out == "BREAD\n"


@pytest.mark.parametrize("form", ["jsonl", "icdar2013", "icdar2015"])
def test_each_format_scores_against_the_truth_and_serves_as_boxes(tmp_path, sign, capsys, form):
    image, boxes, _ = sign()
    (tmp_path / "in").mkdir()
    image.save(tmp_path / "in/照片 [1].png")
    rows = [
        f'{str(box)[1:-1]}, "{text}"'
        for box, text in zip(boxes, ["FRESH", "BREAD", "X"], strict=True)
    ]
    (tmp_path / "in/gt_照片 [1].txt").write_text("\n".join(rows))
    (tmp_path / "in/gt_lost.txt").write_text("1 1 9 9 a")
    folder, out = str(tmp_path / "in"), str(tmp_path / "out")
    assert main(["detect", folder, "--format", form, "--out", out]) == 0
    capsys.readouterr()
    assert main(["score", "--truth", folder, "--found", out, "--format", "json"]) == 0
    output = capsys.readouterr()
    figures = json.loads(output.out)
    assert (figures["iou"]["precision"], figures["iou"]["recall"]) == (1, 3 / 4)
    assert figures["end_to_end"]["recall"] == 2 / 4 and "lost" in output.err
    assert main(["score", "--truth", out + "/..", "--found", out, "--protocol", "x"]) == 2
    assert main(["detect", folder, "--boxes", out]) == 0
    assert capsys.readouterr().out == "FRESH\nBREAD\nDAKAR\n"


def test_word_masks_grow_and_stages_are_drawn(photos, capsys, tmp_path):
    call = "detect photos/a.png --no-read --format jsonl --out out --masks words --explain"
    assert main([*call.split(), "--grow", "5"]) == 0
    left, top, _, bottom = json.loads(capsys.readouterr().out)["lines"][0]["words"][0]["box"]
    column = np.array(Image.open(tmp_path / "out/a.mask.png"))[:120, left + 20]
    assert np.flatnonzero(column).tolist() == list(range(top - 5, bottom + 5))
    assert Image.open(tmp_path / "out/a.explain.jpg").width > 2000


def test_a_pdf_in_a_folder_is_not_passed_over(photos, sign, capsys):
    sign()[0].save(photos / "scan.pdf")
    assert main(["detect", "photos", "--characters", "0123456789"]) == 1
    output = capsys.readouterr()
    assert "save each page" in output.err and "FRESH" not in output.out


@pytest.mark.parametrize("call", ["detect photos", "score --truth labels --found labels"])
def test_a_closed_pipe_is_not_taken_for_an_unread_image(photos, capsys, monkeypatch, call):
    os.mkdir("labels")
    (photos.parent / "labels/gt_a.txt").write_text("1 1 50 20 word")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(call.split()) == 141
    assert capsys.readouterr().err == ""
