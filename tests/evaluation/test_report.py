import csv
import json
from html.parser import HTMLParser

from PIL import Image

from scenetext_torch.cli import main

NAME = "=1+<b onload=x>&"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.kinds, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *dict(attributes)}
        self.kinds += [dict(attributes)["class"]] if tag == "polygon" else []

    def handle_data(self, data):
        self.text += data


def test_an_evaluation_leaves_its_files(run, sign, tmp_path, capsys):
    image, (fresh, bread, dakar), _ = sign()
    (tmp_path / "mine").mkdir()
    labels = {
        "good": {fresh: "FRESH", bread: "BREAD", dakar: "DAKAR"},
        NAME: {fresh: "<script>", dakar: "###", (300, 150, 400, 190): "<i>"},
    }
    for name, words in labels.items():
        image.save(tmp_path / f"mine/{name}.png")
        rows = (f"{str(box)[1:-1]}, {text}" for box, text in words.items())
        (tmp_path / f"mine/gt_{name}.txt").write_text("\n".join(rows))
    run("evaluate", "data=folder data.root=mine run_dir=e trainer.enable_progress_bar=false")
    assert "images per second" in capsys.readouterr().out

    figures = json.loads((tmp_path / "e/metrics.json").read_text())
    assert (figures["iou"]["recall"], figures["end_to_end"]["recall"]) == (4 / 5, 3 / 5)
    with (tmp_path / "e/images.csv").open() as file:
        rows = {row["image"]: float(row["iou_f"]) for row in csv.DictReader(file)}
    assert rows == {f"'{NAME}": 0.5, "good": 1}
    assert Image.open(tmp_path / "e/precision_recall.png").width > 400

    page = Page((tmp_path / "e/report.html").read_text("utf-8"))
    assert not page.tags & {"script", "onload", "i"}
    assert page.text.index(NAME) < page.text.index("good") and "<script> → FRESH" in page.text
    assert page.kinds[:6] == ["truth", "ignored", "miss", "hit", "false", "ignored"]

    main(["score", "--truth", "mine", "--found", "e/submission/end_to_end", "--format", "json"])
    scored = json.loads(capsys.readouterr().out)
    assert scored["iou"] == figures["iou"] and scored["end_to_end"] == figures["end_to_end"]
    assert "FRESH" not in (tmp_path / "e/submission/localisation/res_good.txt").read_text()
