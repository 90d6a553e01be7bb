import itertools
import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from PIL import Image, ImageDraw, ImageFont

import scenetext_torch
from scenetext_torch.cli import programs
from scenetext_torch.data.rendering.typefaces import BUNDLED

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    """Workers inherit this. Each has one core, for which more threads would only contend."""
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    """Gives the path of a public data set, or skips the test."""
    root = Path(os.environ.get("SCENETEXT_DATA", Path(__file__).parents[1] / "data"))

    def find(name):
        if not (root / name).exists():
            pytest.skip(f"{root / name} is missing; docs/data.md says where to get it")
        return root / name

    return find


@pytest.fixture(scope="session")
def swt():
    return scenetext_torch.load("swt_crf")


@pytest.fixture(scope="session")
def context():
    return scenetext_torch.load("context_crf")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Calls `train` or `evaluate` with overrides, in an empty folder, and by default on the cpu."""
    monkeypatch.chdir(tmp_path)

    def call(program, overrides):
        if torch.cuda.is_available() and "trainer.accelerator" not in overrides:
            overrides += " trainer.accelerator=cpu"
        monkeypatch.setattr(sys, "argv", [program, *overrides.split()])
        getattr(programs, program)(str(Path(__file__).parents[1] / "configs"))

    return call


@pytest.fixture(scope="session")
def extractor():
    return scenetext_torch.load("superpixel_crf")


@pytest.fixture(scope="session")
def sign():
    """Draws words with Pillow, apart from the renderer. Gives the image, boxes and strokes."""

    def draw(words=(("FRESH", 40, 40), ("BREAD", 230, 40), ("DAKAR", 40, 140)), **options):
        size, font = options.get("size", (480, 240)), options.get("font", 52)
        font = ImageFont.truetype(BUNDLED / options.get("face", "Karla-Bold.otf"), font)
        ink, boxes = Image.new("L", size), []
        for text, x, y in words:
            one = Image.new("L", size)
            ImageDraw.Draw(one).text((x, y), text, 255, font)
            boxes.append(one.getbbox())
            ink.paste(255, mask=one)
        image = Image.new("RGB", size, options.get("paper", (235, 225, 200)))
        image.paste(options.get("colour", (20, 40, 110)), mask=ink)
        return image, boxes, ink.point(lambda value: 255 * (value > 127)).convert("1")

    return draw


@pytest.fixture(scope="session")
def enumerate_labellings():
    """Every labelling of a small graph, and its score in float64."""

    def scores(unary, edges, pairwise):
        labels = torch.tensor(list(itertools.product([0, 1], repeat=len(unary))))
        nodes = unary.double()[torch.arange(len(unary)), labels].sum(1)
        index = torch.arange(edges.shape[1])
        pairs = pairwise.double()[index, labels[:, edges[0]], labels[:, edges[1]]].sum(1)
        return labels, nodes + pairs

    return scores
