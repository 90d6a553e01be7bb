"""Reads candidates out of the context network's maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.detection.candidates import perpendicular
from scenetext_torch.detection.graph import Pairs
from scenetext_torch.detection.learned import PATH_POINTS, LearnedCandidates
from scenetext_torch.features.network import TYPICAL_HEIGHT, Evidence
from scenetext_torch.features.patches import Frames, sample_patches, sample_points
from scenetext_torch.recognition.patch_recogniser import PatchRecogniser, candidate_patches
from scenetext_torch.regions.characters import (
    INKLESS,
    core_directions,
    propose_characters,
    with_faint,
)
from scenetext_torch.regions.pictures import Pictures
from scenetext_torch.regions.regions import Regions
from scenetext_torch.regions.views import Views
from scenetext_torch.rows import Rows
from scenetext_torch.transfers import HOST, moved

SHAPE_FEATURES = 12
"""Entries of a candidate's evidence beside the network's features."""
_MARK_LOGIT = -0.3
_FAINT_LOGIT = -2.0
"""Centres this doubtful are proposed too, and their neighbours in the CRF decide."""
_AXIS_WEIGHT = 20.0
_CENTRE_SHARE = 0.5
"""A character's marked centre is about this share of its width and its height."""


@dataclass(frozen=True)
class Maps:
    """`Evidence` of every view, without its padding."""

    ink: Pictures
    """Probabilities."""
    marks: Pictures
    pose: Pictures
    features: Pictures

    @classmethod
    def of(cls, evidence: Sequence[Evidence], sizes: Sequence[tuple[int, int]]) -> Self:
        def joined(name: str, stride: int) -> Pictures:
            cells = [(math.ceil(h / stride), math.ceil(w / stride)) for h, w in sizes]
            pairs = zip(evidence, cells, strict=True)
            return Pictures.of([getattr(maps, name)[0, :, :h, :w] for maps, (h, w) in pairs])

        strokes = joined("strokes", 1)
        ink = Pictures(strokes.pixels.sigmoid(), strokes.sizes)
        return cls(ink, joined("marks", 2), joined("pose", 4), joined("features", 4))

    @torch.no_grad()
    def propose(self) -> tuple[Regions, "Poses"]:
        """Candidates' regions, found on the host."""
        core, centre, _ = self.marks.pixels.split(1, 1)
        planes = [
            Pictures(self.ink.pixels > 0.5, self.ink.sizes),
            Pictures(core > _MARK_LOGIT, self.marks.sizes),
            Pictures(centre > _MARK_LOGIT, self.marks.sizes),
            Pictures(centre > _FAINT_LOGIT, self.marks.sizes),
            Pictures(TYPICAL_HEIGHT * self.pose.pixels[:, 2:].exp(), self.pose.sizes),
        ]
        parts, kinds, axes = [], [], []
        for view in zip(*moved(planes, HOST), strict=True):
            ink, cores, centres, faint, heights = (plane.numpy()[0] for plane in view)
            regions, kind = propose_characters(ink, with_faint(centres, faint), heights)
            parts.append(regions)
            kinds.append(torch.from_numpy(kind))
            axes.append(torch.from_numpy(core_directions(cores[::2, ::2].copy(), heights)))
        found = Regions.join(parts, self.ink), torch.cat(kinds), Pictures.of(axes).pixels
        regions, kind_of, axis = moved(found, core.device)
        # A long core's own axis is more exact than the network's estimate, so it outweighs that.
        pose = self.pose.pixels.add(functional.pad(axis, (0, 1)), alpha=_AXIS_WEIGHT)
        return regions, Poses.of(regions, kind_of, self.ink, Pictures(pose, self.pose.sizes))


@dataclass(frozen=True)
class Cores:
    """The logit of a word's core in V views. It is all that pairs need of the maps."""

    logits: Pictures
    origin: Tensor
    step: Tensor
    """As in `Views`."""

    @classmethod
    def of(cls, views: Views, maps: Maps) -> Self:
        logits = Pictures(maps.marks.pixels[:, :1].clone(), maps.marks.sizes)
        return cls(logits, views.origin, views.step)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((p.logits.pixels, p.origin, p.step) for p in parts), strict=True)
        pixels, origin, step = map(torch.cat, columns)
        return cls(Pictures(pixels, sum((p.logits.sizes for p in parts), ())), origin, step)

    def between(self, candidates: LearnedCandidates, pairs: Pairs) -> Tensor:
        """E×2×8: from centre to centre, in the view of each end."""
        start, stop = candidates.centre[pairs.edges][:, :, None]
        steps = torch.linspace(0, 1, PATH_POINTS, device=start.device, dtype=start.dtype)
        view = candidates.view[pairs.edges].flatten()
        path = start.lerp(stop, steps[:, None]).repeat(2, 1, 1)
        points = (path - self.origin[view, None]) / self.step[view, None] / 2
        samples = sample_points(self.logits, view, points)
        return samples.view(2, len(pairs), PATH_POINTS).transpose(0, 1)


@dataclass(frozen=True)
class Poses(Rows):
    """N regions in the frames of their words, in the pixels of their views."""

    centre: Tensor
    size: Tensor
    direction: Tensor
    word_height: Tensor
    certainty: Tensor
    """How well the region's pixels agree on the direction, from 0 to 1."""
    kind: Tensor

    @classmethod
    def of(cls, regions: Regions, kind: Tensor, ink: Pictures, pose: Pictures) -> Self:
        x, y = regions.coordinates(ink)
        starts, widths = regions.layout(pose)
        cells = Regions(starts + (y >> 2) * widths + (x >> 2), regions.region, regions.picture)
        cos, sin, log_height = cells.pool(pose.pixels).unbind(1)
        angle = sin.atan2(cos) / 2
        direction = torch.stack([angle.cos(), angle.sin()], 1)

        cos_of, sin_of = (row.index_select(0, regions.region) for row in direction.T)
        along, across = x * cos_of + y * sin_of, y * cos_of - x * sin_of
        extremes = torch.stack([along, across, -along, -across])
        index = regions.region.expand(4, -1)
        far = extremes.new_zeros(4, len(regions))
        far = far.scatter_reduce(1, index, extremes, "amax", include_self=False).T
        middle, size = (far[:, :2] - far[:, 2:]) / 2, far[:, :2] + far[:, 2:] + 1
        centre = middle[:, :1] * direction + middle[:, 1:] * perpendicular(direction) + 0.5
        inkless = (kind == INKLESS)[:, None]
        size = torch.where(inkless, (size + 1) / _CENTRE_SHARE, size)
        height = TYPICAL_HEIGHT * log_height.clamp(-3, 3).exp()
        return cls(centre + inkless / 2, size, direction, height, cos.hypot(sin).clamp(max=1), kind)


def recognise(
    views: Views, maps: Maps, regions: Regions, poses: Poses, recogniser: PatchRecogniser
) -> LearnedCandidates:
    view, (width, height) = regions.picture, poses.size.unbind(1)
    # The word's height keeps a small o smaller than a capital, and a full stop a dot.
    half = 0.62 * width.maximum(height).maximum(0.9 * poses.word_height)
    frames = Frames(poses.centre, poses.direction * half[:, None])
    reading = recogniser(candidate_patches(views.grey, maps.ink, regions, frames))

    def around(pictures: Pictures, stride: int, reach: float) -> Tensor:
        near = Frames(frames.centre / stride, frames.axis * (reach / stride))
        return sample_patches(pictures, view, near, 2).mean((2, 3))

    strength = regions.pool(maps.ink.pixels)[:, 0]
    # The area over the longer side: a stroke's width, up to a factor that letters roughly share.
    stroke_width = regions.area / (2 * width.maximum(height))
    shape = torch.stack([width, height, stroke_width], 1) / poses.word_height[:, None]
    scalars = [(poses.word_height / TYPICAL_HEIGHT).log(), poses.certainty, 4 * strength - 3]
    evidence = [
        around(maps.features, 4, 0.7),
        around(maps.marks, 2, 0.15) / 4,
        shape.log(),
        torch.stack(scalars, 1),
        functional.one_hot(poses.kind, 3),
    ]
    step = views.step[view]
    scale = step.mean(1)
    return LearnedCandidates(
        image=views.image[view],
        centre=views.origin[view] + poses.centre * step,
        size=poses.size * scale[:, None],
        direction=poses.direction,
        colour=regions.pool(views.pictures.pixels),
        log_stroke_width=(stroke_width * scale).log(),
        letter=reading.letters[:, 0].argmax(1),
        distance=functional.softplus(reading.clutter),
        view=view,
        word_height=poses.word_height * scale,
        evidence=torch.cat(evidence, 1),
        letter_logits=reading.letters,
        upside_down=reading.upside_down,
        clutter=reading.clutter,
    )
