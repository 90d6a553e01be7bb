"""Batches that are bounded by the size of their work."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

_UNEVEN = 1.4
"""With an item over this many even shares, one lane would mostly wait for the other."""
_SLACK = 1.2
"""Over an even share, so that the last few items seldom make a part of their own."""


def batches[Item](
    items: Iterable[Item], size: Callable[[Item], float], limit: float, most: float = math.inf
) -> Iterator[list[Item]]:
    """Runs of items whose sizes add up to at most `limit`. A larger item comes alone.

    A run of `most` items is given at once, without waiting for the next: it may be a camera's.
    """
    batch: list[Item] = []
    total = 0.0
    for item in items:
        total += (own := size(item))
        if batch and total > limit:
            yield batch
            batch, total = [], own
        batch.append(item)
        if len(batch) == most:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def parts_for_lanes[Item](
    items: Sequence[Item], size: Callable[[Item], float], least: float, most: float, lanes: int
) -> list[list[Item]]:
    """`batches` of up to `most`, or smaller ones where each lane then gets at least `least`."""
    sizes = [*map(size, items)]
    share = sum(sizes) / lanes
    even = share >= least and max(sizes) <= _UNEVEN * share
    limit = min(most, _SLACK * share) if even else most
    runs = batches(range(len(items)), sizes.__getitem__, limit)
    return [[items[index] for index in run] for run in runs]


def padded_size(size: int, least: int, steps: int = 2) -> int:
    """The next of `least` times 1, 2, 3, 4, 6, 8, 12 and so on, with `steps` to each doubling.

    A convolution is set up anew for each shape, which can take longer than running it.
    """
    step = least * max(1, 2 ** ((size - 1) // least).bit_length() // (2 * steps))
    return -(-size // step) * step
