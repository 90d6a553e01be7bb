"""The pairs of shapes that overlap, from a spatial index."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike

from scenetext_torch.errors import InputError
from scenetext_torch.ops.boxes import paired_intersections

MOST_PAIRS = 2_000_000
"""In one image. Ten thousand boxes side by side have a few tens of thousands."""
_QUERIED = 200


class Overlaps(NamedTuple):
    """P pairs, in the order of their rows and then of their columns."""

    row: np.ndarray
    column: np.ndarray
    area: np.ndarray


def box_overlaps(first: np.ndarray, second: np.ndarray) -> Overlaps:
    """Of N×4 and M×4 boxes."""
    row, column = _near(shapely.box(*first.T), shapely.box(*second.T))
    return _overlapping(row, column, paired_intersections(first[row], second[column]))


def polygons(quads: ArrayLike) -> np.ndarray:
    """Shapely's, from N×4×2 corners. One whose sides cross is mended."""
    return shapely.make_valid(shapely.polygons(np.array(quads, float).reshape(-1, 4, 2)))


def polygon_overlaps(first: np.ndarray, second: np.ndarray) -> Overlaps:
    """Of two arrays of shapely's polygons."""
    row, column = _near(first, second)
    return _overlapping(row, column, shapely.area(shapely.intersection(first[row], second[column])))


def largest(values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` rows or columns, the largest value of its pairs, or 0."""
    result = np.zeros(count)
    np.maximum.at(result, index, values)
    return result


def grouped(index: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each row or column that occurs, in order, with the places of its pairs."""
    order = index.argsort(kind="stable")
    keys, starts = np.unique(index[order], return_index=True)
    return zip(keys.tolist(), np.split(order, starts[1:]), strict=False)


def _near(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    tree, parts, count = shapely.STRtree(second), [np.zeros((2, 0), int)], 0
    for start in range(0, len(first), _QUERIED):
        parts.append(tree.query(first[start : start + _QUERIED]) + np.array([[start], [0]]))
        if (count := count + parts[-1].shape[1]) > MOST_PAIRS:
            raise InputError(
                f"over {MOST_PAIRS:,} pairs of boxes overlap in one image, which is the limit"
            )
    pairs = np.concatenate(parts, 1)
    return pairs[:, np.lexsort(pairs[::-1])]


def _overlapping(row: np.ndarray, column: np.ndarray, area: np.ndarray) -> Overlaps:
    return Overlaps(row[area > 0], column[area > 0], area[area > 0])
