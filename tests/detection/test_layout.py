import numpy as np
import pytest
import shapely

from scenetext_torch.detection.curves import Curve
from scenetext_torch.detection.reading_order import reading_order
from scenetext_torch.ops.geometry import boxes_of, quads_of, turn, warp
from scenetext_torch.results import Character, Line, Word

PROSE = "the river rose through"


def line(text, x, y, width=None, angle=0.0):
    quad = warp(quads_of([x, y, x + (width or 10 * len(text)), y + 16]), turn(angle))
    place = tuple(boxes_of(quad)[0]), tuple(map(tuple, quad))
    words = [Word(w, 1, *place, (Character("a", 1, place[0]),) * len(w)) for w in text.split()]
    return Line(*place, tuple(words))


def is_in_order(lines):
    shuffled = [lines[k] for k in np.random.default_rng(0).permutation(len(lines))]
    return list(reading_order(shuffled)) == lines


@pytest.mark.parametrize("angle", [0, 0.06, np.pi / 2])
@pytest.mark.parametrize("columns", [2, 3])
def test_columns_of_prose_come_one_after_another_between_wide_lines(columns, angle):
    body = [
        line(PROSE if row < 4 else "the end", 250 * column, 30 + 22 * row + 5 * column, angle=angle)
        for column in range(columns)
        for row in range(5)
    ]
    title, foot = (line(PROSE, 0, y, 250 * columns, angle) for y in (0, 170))
    assert is_in_order([title, *body, foot])


@pytest.mark.parametrize(
    "right", [["12.50"] * 4, ["2 x 1.50 each"] * 4, ["in stock", "gone", PROSE, "soon"]]
)
def test_the_rows_of_a_receipt_or_a_table_are_read_across(right):
    rows = [(line(PROSE, 0, 22 * k), line(cell, 300, 22 * k)) for k, cell in enumerate(right)]
    assert is_in_order([cell for row in rows for cell in row])


@pytest.mark.parametrize("radius", [90, -90])
@pytest.mark.parametrize("tilt", [0, 2.0])
def test_an_outline_follows_an_arc_from_the_top_left_of_its_text(radius, tilt):
    letter = quads_of([-9, -radius - 15, 9, -radius + 15])
    angles = np.linspace(-1, 1, 9) * np.sign(radius)
    quads = np.stack([warp(letter, turn(tilt + angle)) for angle in angles])
    outline = Curve.through(quads[::-1], turn(tilt)[:2, 0]).outline()
    band = shapely.MultiPolygon(shapely.polygons(quads)).buffer(8).buffer(-8)
    found = shapely.Polygon(outline)
    assert found.intersection(band).area > 0.8 * found.union(band).area
    assert np.linalg.norm(outline[0] - quads[0, 0]) < 5


@pytest.mark.parametrize("face", ["Karla-Bold.otf", "Caladea-Regular.ttf"])
def test_a_straight_word_has_its_quad_whatever_its_letters(context, sign, face):
    words = [("happy", 20, 10), ("Jiggled,", 220, 10), ("“quip”", 20, 100), ("Today", 240, 140)]
    found = context.predict(sign(words, face=face)[0].rotate(12, expand=True))[0].words
    assert len(found) >= 4 and all(word.polygon == word.quad for word in found)
