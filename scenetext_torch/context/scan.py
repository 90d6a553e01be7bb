"""Runs the backbone over a batch's views, and takes a second look at small text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from scenetext_torch.context.backbone import TYPICAL_HEIGHT, ContextNetwork, DenseMaps
from scenetext_torch.context.candidates import ViewMaps
from scenetext_torch.context.pyramid import Pyramid, is_main
from scenetext_torch.detection.pool import PreparedImage, numbered_views
from scenetext_torch.ops.batching import batches, padded_size
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.ops.views import View, Views

_SMALL_VIEW = 150_000
"""Views with fewer pixels come in all shapes, so they are padded to a few."""
_NumberedView = tuple[int, View]


@dataclass(frozen=True)
class Scan:
    """Some views, with the backbone's maps of them."""

    views: Views
    maps: ViewMaps
    main: list[DenseMaps]
    """Of the main views, with their padding."""


def scan_views(
    network: ContextNetwork,
    pyramid: Pyramid,
    batch: Sequence[PreparedImage],
    pixels: float = math.inf,
    known: Mapping[View, DenseMaps] | None = None,
) -> Iterator[Scan]:
    """Every view of a batch and every second look, in parts of about `pixels`."""
    for part in batches(numbered_views(batch), _pixels, pixels):
        maps = dict(known or {})
        maps |= _dense_maps(network, [view for _, view in part if view not in maps])
        main = {view: maps[view] for _, view in part if is_main(view)}
        closer = _second_looks(pyramid, batch, part, main)
        members = []
        for index, view in part:
            finer = closer.get(view, [])
            own = replace(view, closer=(*view.closer, *(other.window for other in finer)))
            maps[own] = maps.pop(view)
            members += [(index, each) for each in (own, *finer)]
        for group in batches(members, _pixels, pixels):
            maps |= _dense_maps(network, [view for _, view in group if view not in maps])
            views = Views.join(group, network.device)
            joined = ViewMaps.of([maps.pop(view) for _, view in group], views.pictures.sizes)
            yield Scan(views, joined, list(main.values()))


def _dense_maps(network: ContextNetwork, views: Sequence[View]) -> dict[View, DenseMaps]:
    return dict(zip(views, network.each(network_inputs(network, views)), strict=True))


def network_inputs(network: ContextNetwork, views: Sequence[View]) -> list[Tensor]:
    pictures = [view.picture for view in views]
    if views and pictures[0].device != network.device:
        pictures = list(ImageBatch.of(pictures).to(network.device))
    for index, view in enumerate(views):
        if view.pixels < _SMALL_VIEW:
            size = (padded_size(side, network.stride) for side in view.picture.shape[1:])
            pictures[index] = network.padded(pictures[index], *size)
    return pictures


def _second_looks(
    pyramid: Pyramid,
    batch: Sequence[PreparedImage],
    views: Sequence[_NumberedView],
    main: Mapping[View, DenseMaps],
) -> dict[View, list[View]]:
    """For each main view, finer ones around its small text."""
    masks = to_device([_small_text(maps, pyramid) for maps in main.values()], HOST)
    images = (batch[index].image for index, view in views if view in main)
    return {
        view: pyramid.closer(image, view, *map(np.asarray, own))
        for view, image, own in zip(main, images, masks, strict=True)
    }


def _small_text(maps: DenseMaps, pyramid: Pyramid) -> tuple[Tensor, Tensor, Tensor]:
    """Where text is too small, where words are, and how high they are."""
    kernel, _, small = maps.heatmaps[0]
    heights = TYPICAL_HEIGHT * maps.pose[0, 2].detach().exp()
    return small > pyramid.small_text_logit, kernel > 0, heights


def _pixels(member: _NumberedView) -> int:
    return member[1].pixels
