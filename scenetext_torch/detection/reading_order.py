"""The order of an image's lines: columns of prose one after another, and other rows across."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scenetext_torch.ops.rectangles import COMPLEX
from scenetext_torch.results.scene import Line

_FEWEST_LINES, _FEWEST_WORDS = 3, 3
"""In a column of prose, and in most of its lines."""
_FULL_LINE = 0.7
"""Most lines of prose fill this share of their column. The cells of a table do not."""


def reading_order(lines: Sequence[Line]) -> tuple[Line, ...]:
    """In the frame of most of the text."""
    corners = np.reshape([line.quad for line in lines], (-1, 4, 2)) @ COMPLEX
    along = corners[:, 1] - corners[:, 0]
    counts = np.array([sum(len(word.characters) for word in line.words) for line in lines])
    votes = counts * along / np.abs(along).clip(1e-6)
    sectors = np.rint(np.angle(votes) / (np.pi / 4)).astype(int) % 8
    level = votes[sectors == np.bincount(sectors, counts, 8).argmax()].sum() or 1
    corners = corners / (level / abs(level))
    x, y = corners.real, corners.imag
    # Unread words count too.
    words = [sum(not any(map(str.isdigit, word.text)) for word in line.words) for line in lines]
    page = _Page(x.min(1), x.max(1), y.mean(1), np.ptp(y, axis=1), np.array(words) >= _FEWEST_WORDS)
    return tuple(lines[k] for k in page.in_order(page.middle.argsort(kind="stable")))


@dataclass(frozen=True)
class _Page:
    """Methods take some of its lines, from top to bottom."""

    left: np.ndarray
    right: np.ndarray
    middle: np.ndarray
    height: np.ndarray
    wordy: np.ndarray

    def in_order(self, lines: np.ndarray) -> Iterator[int]:
        parts = [lines]
        while parts:
            if columns := self._columns(part := parts.pop()):
                parts += reversed(columns)
            else:
                yield from self._across(part.tolist())

    def _columns(self, lines: np.ndarray) -> list[np.ndarray]:
        """What lies above the first gutter between prose, left of it, right of it, and below."""
        left, right, middle = self.left[lines], self.right[lines], self.middle[lines]
        wordy, tried = self.wordy[lines], np.zeros(len(lines), bool)
        for line in np.flatnonzero(wordy).tolist():
            beside = np.abs(middle - middle[line]) < self.height[lines[line]]
            if tried[line] or not (beside := beside & (left > right[line])).any():
                continue
            gutter = max(right[line], left[beside].min() - self.height[lines[line]] / 2)
            crossing = np.r_[-1, np.flatnonzero((left < gutter) & (right > gutter)), len(lines)]
            start, stop = crossing[crossing.searchsorted(line) + np.array([-1, 0])] + (1, 0)
            before = right[start:stop] <= gutter
            sides = lines[start:stop][before], lines[start:stop][~before]
            if all(map(self._is_prose, sides)):
                return [lines[:start], *sides, lines[stop:]]
            tried[start:stop] |= before & (right[start:stop] > left[line])
        return []

    def _is_prose(self, lines: np.ndarray) -> bool:
        if (wordy := self.wordy[lines]).sum() < _FEWEST_LINES:
            return False
        width = self.right[lines] - self.left[lines]
        return bool((wordy & (width > _FULL_LINE * np.quantile(width, 0.9))).mean() > 0.6)

    def _across(self, lines: list[int]) -> list[int]:
        middle, height = self.middle, self.height
        rows: list[list[int]] = []
        for line in lines:
            first = rows[-1][0] if rows else line
            if rows and 2 * (middle[line] - middle[first]) < min(height[line], height[first]):
                rows[-1].append(line)
            else:
                rows.append([line])
        return [line for row in rows for line in sorted(row, key=self.left.__getitem__)]
