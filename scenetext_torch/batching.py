"""Batches that are bounded by the size of their work, not by their count."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def batches(
    items: Iterable[Item], size: Callable[[Item], float], limit: float
) -> Iterator[list[Item]]:
    """Runs of items whose sizes add up to at most `limit`. A larger item comes alone."""
    batch: list[Item] = []
    total = 0.0
    for item in items:
        total += (own := size(item))
        if batch and total > limit:
            yield batch
            batch, total = [], own
        batch.append(item)
    if batch:
        yield batch
