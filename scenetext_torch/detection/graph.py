"""The CRF's edges: candidates within each other's influence (Pan et al., fig. 6)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from scenetext_torch.detection.candidates import Candidates, perpendicular
from scenetext_torch.ops.boxes import iou
from scenetext_torch.ops.containers import TensorTable

_COLUMN = 128
_ROUNDING = 1e-3
"""Boxes that only touch, as the pieces of a split do, share up to this much by rounding."""


@dataclass(frozen=True)
class Pairs(TensorTable):
    """E pairs of candidates, each listed once."""

    first: Tensor
    second: Tensor
    offset: Tensor
    """E×2: from the first centre to the second, along and across their text."""
    shared: Tensor
    """The share of the smaller box that lies in the other."""

    @property
    def edges(self) -> Tensor:
        return torch.stack([self.first, self.second])


@dataclass(frozen=True)
class InfluenceField:
    """A candidate's box, and a wedge on each side of it."""

    widths: float = 4
    """How far the wedges reach past the box."""
    tilt: float = math.pi / 9
    """The angle between a wedge's two sides."""
    height_ratio: float = 0.5
    """Unless they overlap, two candidates whose heights differ by more have no influence."""
    least_aspect: float = 0.0
    """A narrow letter reaches as far as one of this width over height."""

    def reach(self, size: Tensor) -> Tensor:
        """From the centre to the end of a wedge, for …×2 sizes."""
        return (0.5 + self.widths) * size[..., 0].maximum(self.least_aspect * size[..., 1])

    def rise[Distance: (float, Tensor)](self, along: Distance) -> Distance:
        """How far a wedge's side has left its axis, at some distance along it."""
        return math.tan(self.tilt / 2) * along

    def half_height(self, size: Tensor, along: Tensor) -> Tensor:
        """Of the fields of candidates of these sizes, at some distance from their centres."""
        return (size[..., 1] / 2).maximum(self.rise(along))

    def holds(self, size: Tensor, offset: Tensor) -> Tensor:
        """Whether points lie in the fields of candidates of these sizes."""
        along, across = offset.abs().unbind(-1)
        return (along <= self.reach(size)) & (across <= self.half_height(size, along))

    @torch.no_grad()
    def join(self, candidates: Candidates) -> Pairs:
        """The pairs in which each centre lies in the other's field."""
        size, centre, direction = candidates.reach, candidates.centre, candidates.direction
        reach = self.reach(size)
        spread = self.half_height(size, reach)
        extent = direction.abs() * reach[:, None] + direction.abs().flip(1) * spread[:, None]
        first, second = _near_pairs(candidates.image, centre, extent)

        step = centre[second] - centre[first]
        offsets = [_in_frame(step, direction[end]) for end in (first, second)]
        mutual = self.holds(size[first], offsets[0]) & self.holds(size[second], offsets[1])
        mutual = mutual.nonzero()[:, 0]
        first, second, step = first[mutual], second[mutual], step[mutual]
        agree = (direction[first] * direction[second]).sum(1, keepdim=True) >= 0
        common = direction[first] + torch.where(agree, direction[second], -direction[second])
        offset = _in_frame(step, torch.nn.functional.normalize(common))

        sizes = torch.stack([candidates.size[first], candidates.size[second]])
        heights = torch.stack([size[first, 1], size[second, 1]])
        overlap = (sizes.mean(0) - offset.abs()).clamp(min=0).minimum(sizes.amin(0)).prod(1)
        shared = overlap / sizes.prod(2).amin(0)
        shared = shared * (shared > _ROUNDING)
        alike = heights.amin(0) > self.height_ratio * heights.amax(0)
        return Pairs(first, second, offset, shared)[alike | (shared > 0)]


def non_maximum_suppression(candidates: Candidates, most_iou: float) -> Tensor:
    """Which to keep: each that no kept and better recognised one overlaps by over `most_iou`.

    Scales and rounds propose one character many times, which would multiply its support.
    """
    pairs = InfluenceField(widths=0).join(candidates)
    area = candidates.size.detach().prod(1)[pairs.edges]
    ends = pairs.edges[:, iou(pairs.shared * area.amin(0), area[0], area[1]) > most_iou]
    return unbeaten(ends, candidates.distance.detach())


def unbeaten(rivals: Tensor, cost: Tensor) -> Tensor:
    """Greedy suppression: which of N to keep, each that no kept rival of a lower cost has."""
    rank = cost.argsort(stable=True).argsort()[rivals]
    better, worse = torch.where(rank[0] < rank[1], rivals, rivals.flip(0))
    keep = everyone = torch.ones_like(cost, dtype=torch.bool)
    # Each pass settles one more link of every chain of rivals, from its best end.
    while not (survivors := everyone.index_fill(0, worse[keep[better]], False)).equal(keep):
        keep = survivors
    return keep


def _in_frame(step: Tensor, direction: Tensor) -> Tensor:
    return torch.stack([(step * direction).sum(1), (step * perpendicular(direction)).sum(1)], 1)


def _near_pairs(image: Tensor, centre: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair whose lower centre lies in the upper one's window, of N×2 half-sides.

    Centres are sorted into columns, and by height in each. A window is compared only with those
    that lie in its own rows of the columns that it touches.
    """

    def key(rows: Tensor, column: Tensor, y: Tensor) -> Tensor:
        return (image[rows] << 44) + (column << 28) + y + 2**27

    x, y = centre[:, 0], (centre[:, 1] * 16).long()
    own, first, last = (
        ((x + side * extent[:, 0]) / _COLUMN).clamp(0, 2**16 - 1).long() for side in (0, -1, 1)
    )
    everyone = torch.arange(len(x), device=x.device)
    keys, order = key(everyone, own, y).sort(stable=True)
    asker, column = _ranges(first, last + 1)
    depth = (extent[asker, 1] * 16).long().clamp(max=2**26) + 1
    start = torch.searchsorted(keys, key(asker, column, y[asker]))
    stop = torch.searchsorted(keys, key(asker, column, y[asker] + depth), right=True)
    query, place = _ranges(start, stop)
    upper, lower = asker.index_select(0, query), order.index_select(0, place)
    rank = y * len(x) + everyone
    apart = (x.index_select(0, upper) - x.index_select(0, lower)).abs()
    near = (apart <= extent[:, 0].index_select(0, upper)) & (
        rank.index_select(0, upper) < rank.index_select(0, lower)
    )
    kept = near.nonzero()[:, 0]
    return upper[kept], lower[kept]


def _ranges(start: Tensor, stop: Tensor) -> tuple[Tensor, Tensor]:
    """Every number of N ranges, after the index of its range."""
    counts = stop - start
    owner = torch.repeat_interleave(counts)
    steps = torch.arange(len(owner), device=owner.device)
    return owner, steps + (stop - counts.cumsum(0)).index_select(0, owner)
