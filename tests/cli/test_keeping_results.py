"""No call loses or damages a result."""

import json
import ntpath
import os
import resource
from pathlib import Path

import pytest

from scenetext_torch.cli import main
from scenetext_torch.cli.jobs import relative_names
from scenetext_torch.data.photographs import from_labels
from scenetext_torch.errors import InputError
from scenetext_torch.images import read_image
from scenetext_torch.results.journal import Journal


@pytest.fixture
def card(tmp_path, sign, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fill(folder, text):
        Path(folder).mkdir(exist_ok=True)
        sign([(text, 20, 20)], size=(240, 100))[0].save(f"{folder}/IMG_1.png")

    return fill


def detect(call):
    return main(["detect", *call.split()])


def test_another_cards_image_of_one_name_is_refused_but_a_moved_image_is_not(card):
    card("card1", "HOUSE")
    card("card2", "BREAD")
    assert detect("card1 --out o") == 0
    Path("card1").rename("drawer")
    assert detect("card2 --out o") == 2
    assert detect("drawer --out o") == 0
    assert Path("o/IMG_1.txt").read_text() == "HOUSE\n"


def test_a_new_card_at_the_same_path_sets_the_earlier_result_aside(card, capsys):
    for text in ("HOUSE", "BREAD"):
        card("mounted", text)
        assert detect("mounted --out o") == 0
    assert sorted(path.read_text() for path in Path("o").rglob("IMG_1.txt*")) == [
        "BREAD\n",
        "HOUSE\n",
    ]
    assert (
        Path("o/IMG_1.txt").read_text() == "BREAD\n"
        and "earlier results" in capsys.readouterr().err
    )


def test_two_jobs_that_both_found_the_folder_empty_lose_nothing(card):
    card("card1", "HOUSE")
    card("card2", "BREAD")
    first, second, file = Journal(Path("o")), Journal(Path("o")), Path("o/IMG_1.txt")
    first.store({file: b"first"}, Path("card1/IMG_1.png"), "a")
    second.store({Path("o/other.txt"): b"other"}, Path("card2/IMG_1.png"), "b")
    with pytest.raises(InputError, match="card1"):
        second.store({file: b"second"}, Path("card2/IMG_1.png"), "b")
    assert file.read_bytes() == b"first" and Journal(Path("o")).has([file], "a")


def test_an_image_that_cannot_be_read_deletes_nothing(card):
    card("card", "HOUSE")
    assert detect("card/IMG_1.png --out o") == 0
    written = Path("o/IMG_1.txt").stat().st_mtime_ns
    Path("card").rename("unplugged")
    assert detect("crad/IMG_1.png --out o") == detect("card/IMG_1.png --out o --resume") == 1
    Path("unplugged").rename("card")
    assert detect("card/IMG_1.png --out o --resume") == 0
    assert Path("o/IMG_1.txt").stat().st_mtime_ns == written


def test_a_full_disk_leaves_no_cut_picture(card):
    card("card", "HOUSE")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        status = detect("card --out o --overlay")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2 and not list(Path("o").glob("*IMG*"))
    assert detect("card --out o --overlay --resume") == 0
    assert read_image("o/IMG_1.overlay.jpg").shape == (3, 200, 480)


def test_a_journal_of_format_1_still_guards_its_results(card):
    card("card", "HOUSE")
    card("other", "BREAD")
    Path("o").mkdir()
    Path("o/IMG_1.txt").write_text("OLD\n")
    status, image = Path("o/IMG_1.txt").stat(), os.path.realpath("card/IMG_1.png")
    row = ["IMG_1.txt", image, "0" * 24, f"{status.st_size} {status.st_mtime_ns}"]
    Path("o/.scenetext-journal").write_text("\n" + json.dumps(row))
    assert Journal(Path("o")).has([Path("o/IMG_1.txt")], "0" * 24)
    assert (detect("other --out o"), detect("card --out o")) == (2, 0)


@pytest.mark.parametrize(
    "call", ["card", "card --out elsewhere", "card/IMG_1.png card/IMG_1.mask.png"]
)
def test_our_own_pictures_are_never_inputs(card, capsys, call):
    card("card", "HOUSE")
    assert detect("card --out card --overlay --masks words") == 0
    capsys.readouterr()
    assert detect(call) == 0 and capsys.readouterr().out == "HOUSE\n"
    Path("card/gt_IMG_1.txt").write_text("20 30 200 80")
    assert len(from_labels(Path("card"))) == 1


def test_inputs_on_two_drives_keep_their_drives_in_their_names():
    images, homes = [r"C:\a\1.jpg", r"D:\a\1.jpg"], [r"C:\a", r"D:\a"]
    assert relative_names(images, homes, ntpath) == [r"C\a\1.jpg", r"D\a\1.jpg"]
    assert relative_names(images[:1], homes[:1], ntpath) == ["1.jpg"]


@pytest.mark.parametrize(
    "name", ["report.html", "metrics.json", "submission/end_to_end/res_mine.txt"]
)
def test_an_evaluation_replaces_only_its_own_untouched_files(run, tmp_path, name):
    for scenes in (2, 1):
        run("evaluate", f"data.test_scenes={scenes} run_dir=e")
        assert len(list(tmp_path.glob("e/submission/end_to_end/*"))) == scenes
    (tmp_path / "e" / name).write_text("mine")
    with pytest.raises(SystemExit, match="your file"):
        run("evaluate", "data.test_scenes=1 run_dir=e")
    assert (tmp_path / "e" / name).read_text() == "mine"
