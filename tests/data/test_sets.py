import pytest
from PIL import Image

from scenetext_torch import InputError
from scenetext_torch.data.sets import DATA_SETS

FOLDER = DATA_SETS["folder"]


def write(root, *stems):
    for path in (root / f"{stem}.png" for stem in stems):
        path.parent.mkdir(exist_ok=True)
        Image.new("RGB", (60, 30)).save(path)
        path.with_name(f"gt_{path.stem}.txt").write_text("1 1 50 20 word")


def names(*parts):
    return sorted(item.name for part in parts for item in part.items)


def test_train_and_test_are_kept_apart_and_training_leaves_out_damaged_files(tmp_path):
    write(tmp_path, "train/a", "train/b", "train/c", "test/d")
    (tmp_path / "train/c.png").write_text("no")
    split = FOLDER.training(tmp_path)
    assert names(split.training, split.validation) == ["a", "b"]
    assert names(FOLDER.test(tmp_path)) == ["d"]


def test_training_images_never_stand_in_for_missing_test_images(tmp_path):
    write(tmp_path, "train/a", "train/b")
    with pytest.raises(InputError, match=r"no labelled images in .*test"):
        FOLDER.test(tmp_path)
