"""Clusters characters into lines and words. Discrete, and on the host."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Grouping:
    """K detected characters, line after line and each line in order."""

    candidate: np.ndarray
    """Each one's row among the candidates."""
    line: np.ndarray
    word: np.ndarray
    """Labels that change wherever a new line, or word, starts."""

    def __getitem__(self, keep: np.ndarray) -> "Grouping":
        return Grouping(self.candidate[keep], self.line[keep], self.word[keep])


def single_linkage(count: int, links: np.ndarray) -> np.ndarray:
    """The cluster of each of `count` nodes. With a cut, single linkage is connected components."""
    # SciPy has this, but importing it would take longer than a photograph does.
    root = np.arange(count)
    while (ends := np.sort(root[links], axis=0)).size and (ends[0] != ends[1]).any():
        np.minimum.at(root, ends[1], ends[0])
        while (root != (root := root[root])).any():
            pass
    return np.unique(root, return_inverse=True)[1]


def additive_linkage(count: int, links: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The cluster of each node. Two clusters join while the scores between them add up to over 0.

    Unlike single linkage, the links that skip a character can outvote one false link.
    """
    cluster = np.arange(count)
    while True:
        ends = np.sort(cluster[links], axis=0)
        links, scores, ends = (v[..., ends[0] != ends[1]] for v in (links, scores, ends))
        keys, pair = np.unique(ends[0] * count + ends[1], return_inverse=True)
        totals = np.bincount(pair, scores)
        first, second = np.divmod(keys[totals > 0][totals[totals > 0].argsort(stable=True)], count)
        if not len(first):
            return cluster
        # Each round joins the pairs of clusters that are each other's best.
        rank, best = np.arange(len(first)), np.zeros(count, int)
        np.maximum.at(best, np.concatenate([first, second]), np.tile(rank, 2))
        mutual = (best[first] == rank) & (best[second] == rank)
        target = np.arange(count)
        target[second[mutual]] = first[mutual]
        cluster = target[cluster]
