"""Reads candidates out of the context network's maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.context.backbone import TYPICAL_HEIGHT, DenseMaps
from scenetext_torch.context.potentials import LearnedCandidates
from scenetext_torch.context.proposals import (
    CENTRE_ONLY,
    kernel_directions,
    propose_characters,
    with_faint,
)
from scenetext_torch.context.recogniser import PatchRecogniser
from scenetext_torch.detection.candidates import perpendicular
from scenetext_torch.ops.containers import TensorTable
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.patches import PatchFrames, sample_patches
from scenetext_torch.ops.regions import Regions
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.ops.views import Views

SHAPE_FEATURES = 12
"""Entries of a candidate's evidence beside the network's features."""
_VAGUE = 0.3
"""A shorter direction's angle is arbitrary, and its gradient would have no bound."""
_CENTRE_SHARE = 0.5
"""A character's marked centre is about this share of its width and its height."""


@dataclass(frozen=True)
class ProposalSettings:
    heatmap_logit: float = -0.3
    """Over this, a pixel belongs to a text kernel or to a character's centre."""
    faint_logit: float = -2.0
    """Centres this doubtful are proposed too, and their neighbours in the CRF decide."""
    axis_weight: float = 20.0
    """A long kernel's own axis is more exact than the network's angle, and so outweighs it."""


@dataclass(frozen=True)
class ViewMaps:
    """`DenseMaps` of every view, without its padding."""

    stroke_mask: ImageBatch
    """Probabilities."""
    heatmaps: ImageBatch
    pose: ImageBatch
    features: ImageBatch

    @classmethod
    def of(cls, evidence: Sequence[DenseMaps], sizes: Sequence[tuple[int, int]]) -> Self:
        def joined(name: str, stride: int) -> ImageBatch:
            cells = [(math.ceil(h / stride), math.ceil(w / stride)) for h, w in sizes]
            pairs = zip(evidence, cells, strict=True)
            return ImageBatch.of([_corner(getattr(maps, name), *size) for maps, size in pairs])

        strokes = joined("strokes", 1)
        stroke_mask = ImageBatch(strokes.pixels.sigmoid(), strokes.sizes)
        return cls(stroke_mask, joined("heatmaps", 2), joined("pose", 4), joined("features", 4))

    def propose(self, settings: ProposalSettings) -> tuple[Regions, "Poses"]:
        """Candidates' regions, found on the host, and their poses, which carry the gradient."""
        kernel, centre, _ = self.heatmaps.pixels.split(1, 1)
        planes = [
            ImageBatch(self.stroke_mask.pixels > 0.5, self.stroke_mask.sizes),
            ImageBatch(kernel > settings.heatmap_logit, self.heatmaps.sizes),
            ImageBatch(centre > settings.heatmap_logit, self.heatmaps.sizes),
            ImageBatch(centre > settings.faint_logit, self.heatmaps.sizes),
            ImageBatch(TYPICAL_HEIGHT * self.pose.pixels[:, 2:].detach().exp(), self.pose.sizes),
        ]
        parts, kinds, axes = [], [], []
        for view in zip(*to_device(planes, HOST), strict=True):
            stroke_mask, kernels, centres, faint, heights = (plane.numpy()[0] for plane in view)
            regions, kind = propose_characters(stroke_mask, with_faint(centres, faint), heights)
            parts.append(regions)
            kinds.append(torch.from_numpy(kind))
            axes.append(torch.from_numpy(kernel_directions(kernels[::2, ::2].copy(), heights)))
        found = Regions.join(parts, self.stroke_mask), torch.cat(kinds), ImageBatch.of(axes).pixels
        regions, kind_of, axis = to_device(found, kernel.device)
        pose = self.pose.pixels.add(functional.pad(axis, (0, 1)), alpha=settings.axis_weight)
        return regions, Poses.of(
            regions, kind_of, self.stroke_mask, ImageBatch(pose, self.pose.sizes)
        )


def _corner(maps: Tensor, height: int, width: int) -> Tensor:
    """C×height×width of 1×C×H×W, in one step: the gradient of each slice fills a whole map."""
    _, channels, rows, columns = maps.stride()
    return maps.as_strided((maps.shape[1], height, width), (channels, rows, columns))


@dataclass(frozen=True)
class Poses(TensorTable):
    """N regions in the frames of their words, in the pixels of their views."""

    centre: Tensor
    size: Tensor
    direction: Tensor
    word_height: Tensor
    certainty: Tensor
    """How well the region's pixels agree on the direction, from 0 to 1."""
    kind: Tensor

    @classmethod
    def of(cls, regions: Regions, kind: Tensor, stroke_mask: ImageBatch, pose: ImageBatch) -> Self:
        x, y = regions.coordinates(stroke_mask)
        starts, widths = regions.layout(pose)
        cells = Regions(starts + (y >> 2) * widths + (x >> 2), regions.region, regions.picture)
        cos, sin, log_height = cells.pool(pose.pixels).unbind(1)
        length = (cos.square() + sin.square() + 1e-12).sqrt()
        angle = sin.atan2(cos) / 2
        angle = angle.where(length > _VAGUE, angle.detach())
        direction = torch.stack([angle.cos(), angle.sin()], 1)

        cos_of, sin_of = (row.index_select(0, regions.region) for row in direction.T)
        along, across = x * cos_of + y * sin_of, y * cos_of - x * sin_of
        extremes = torch.stack([along, across, -along, -across])
        index = regions.region.expand(4, -1)
        far = extremes.new_zeros(4, len(regions))
        far = far.scatter_reduce(1, index, extremes, "amax", include_self=False).T
        middle, size = (far[:, :2] - far[:, 2:]) / 2, far[:, :2] + far[:, 2:] + 1
        centre = middle[:, :1] * direction + middle[:, 1:] * perpendicular(direction) + 0.5
        centre_only = (kind == CENTRE_ONLY)[:, None]
        size = torch.where(centre_only, (size + 1) / _CENTRE_SHARE, size)
        height = TYPICAL_HEIGHT * log_height.clamp(-3, 3).exp()
        return cls(
            centre.add(centre_only, alpha=0.5),
            size,
            direction,
            height,
            length.clamp(max=1),
            kind,
        )


def recognise(
    views: Views, maps: ViewMaps, regions: Regions, poses: Poses, recogniser: PatchRecogniser
) -> LearnedCandidates:
    view, (width, height) = regions.picture, poses.size.unbind(1)
    # The word's height keeps a small o smaller than a capital, and a full stop a dot.
    half = 0.62 * width.maximum(height).maximum(0.9 * poses.word_height)
    frames = PatchFrames(poses.centre, poses.direction * half[:, None])
    reading = recogniser(views.grey, maps.stroke_mask, regions, frames)

    def around(pictures: ImageBatch, stride: int, reach: float) -> Tensor:
        near = PatchFrames(frames.centre / stride, frames.axis * (reach / stride))
        return sample_patches(pictures, view, near, 2).mean((2, 3))

    strength = regions.pool(maps.stroke_mask.pixels)[:, 0]
    # The area over the longer side: a stroke's width, up to a factor that letters roughly share.
    stroke_width = regions.area / (2 * width.maximum(height))
    shape = torch.stack([width, height, stroke_width], 1) / poses.word_height[:, None]
    scalars = [(poses.word_height / TYPICAL_HEIGHT).log(), poses.certainty, 4 * strength - 3]
    evidence = [
        around(maps.features, 4, 0.7),
        around(maps.heatmaps, 2, 0.15) / 4,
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
        log_height_in_view=scalars[0],
        evidence=torch.cat(evidence, 1),
        letter_logits=reading.letters,
        upside_down=reading.upside_down,
        clutter=reading.clutter,
    )
