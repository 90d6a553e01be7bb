"""Runs of consecutive rows, and reductions over them, on the host."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Spans:
    """N runs of a table's rows. They may overlap, and may be empty.

    >>> spans = Spans(np.array([0, 1, 2]), np.array([3, 1, 4]))
    >>> spans.sum(np.array([1, 2, 4, 8])).tolist(), spans.rows.tolist(), spans.owner.tolist()
    ([7.0, 0.0, 12.0], [0, 1, 2, 2, 3], [0, 0, 0, 2, 2])
    """

    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def of_lengths(cls, lengths: ArrayLike) -> Self:
        """One after another."""
        counts = np.asarray(lengths, int)
        return cls((stop := counts.cumsum()) - counts, stop)

    @classmethod
    def starting_at(cls, marked: np.ndarray) -> Self:
        """From each marked row to the next."""
        ends = np.flatnonzero(np.append(marked, True))
        return cls(ends[:-1], ends[1:])

    @classmethod
    def of_labels(cls, labels: np.ndarray) -> Self:
        """The stretches of equal neighbouring labels, which are natural numbers."""
        return cls.starting_at(changes(labels))

    @classmethod
    def join(cls, *parts: Self) -> Self:
        return cls(*np.concatenate([(part.start, part.stop) for part in parts], 1))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(self.start[index], self.stop[index])

    def __iter__(self) -> Iterator[slice]:
        return map(slice, self.start.tolist(), self.stop.tolist())

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.stop - self.start

    @cached_property
    def owner(self) -> np.ndarray:
        """The span of each of `rows`."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def rows(self) -> np.ndarray:
        """Those of each span in turn."""
        return np.arange(len(self.owner)) + (self.start - self.offsets).repeat(self.lengths)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(np.add, values, 0)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return (self.sum(values).T / np.maximum(self.lengths, 1)).T

    def min(self, values: np.ndarray, empty: float = 0) -> np.ndarray:
        return self._reduce(np.minimum, values, empty)

    def max(self, values: np.ndarray, empty: float = 0) -> np.ndarray:
        return self._reduce(np.maximum, values, empty)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each begins in `rows`."""
        return self.lengths.cumsum() - self.lengths

    def _reduce(self, operation: np.ufunc, values: np.ndarray, empty: float) -> np.ndarray:
        result = np.full(
            (len(self), *values.shape[1:]), empty, np.promote_types(values.dtype, float)
        )
        filled = self.lengths > 0
        result[filled] = operation.reduceat(values[self.rows], self.offsets[filled])
        return result


def changes(labels: np.ndarray) -> np.ndarray:
    """Which of some natural numbers differ from the one before. The first does."""
    return np.diff(labels, prepend=-1) != 0
