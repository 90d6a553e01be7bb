"""Runs the backbone over a batch's views, and takes a second look at small text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter

import numpy as np
from torch import Tensor

from scenetext_torch.context.backbone import TYPICAL_HEIGHT, ContextNetwork, DenseMaps
from scenetext_torch.context.candidates import ViewMaps
from scenetext_torch.context.pyramid import Pyramid, is_main
from scenetext_torch.detection.pool import PreparedImage, numbered_views
from scenetext_torch.ops.batching import padded_size
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.threads import in_parts
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.ops.views import View, Views

_PART_PIXELS = {"cpu": 2e6}
"""Of the views that are searched at one time. Other devices take about 35 photographs' worth."""
_LEAST_PIXELS = 100_000
"""For each lane."""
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
    known: Mapping[View, DenseMaps] | None = None,
) -> Scan:
    """Every view of a batch and every second look, at once."""
    views, maps, closer = _first_looks(network, pyramid, batch, numbered_views(batch), known or {})
    return _scan(network, sorted(views + closer, key=itemgetter(0)), maps)


def scan_in_parts[Found](
    network: ContextNetwork,
    pyramid: Pyramid,
    batch: Sequence[PreparedImage],
    search: Callable[[Scan], Found],
) -> list[Found]:
    """What `search` finds in each part of those views. No part's maps stay, so any image fits."""
    device = network.device
    most = _PART_PIXELS.get(device.type, 16e6)

    def first(part: Sequence[_NumberedView]) -> tuple[Found, list[_NumberedView]]:
        views, maps, closer = _first_looks(network, pyramid, batch, part, {})
        # On a processor second looks are shared out anew. Elsewhere a part costs transfers.
        if device.type != "cpu" and sum(map(_pixels, views + closer)) <= most:
            views, closer = views + closer, []
        return search(_scan(network, views, maps)), closer

    def second(part: Sequence[_NumberedView]) -> Found:
        return search(_scan(network, part, {}))

    parts = in_parts(first, numbered_views(batch), _pixels, _LEAST_PIXELS, most, device)
    found, closer = zip(*parts, strict=True)
    return [*found, *in_parts(second, [*chain(*closer)], _pixels, _LEAST_PIXELS, most, device)]


def _first_looks(
    network: ContextNetwork,
    pyramid: Pyramid,
    batch: Sequence[PreparedImage],
    views: Sequence[_NumberedView],
    known: Mapping[View, DenseMaps],
) -> tuple[list[_NumberedView], dict[View, DenseMaps], list[_NumberedView]]:
    """The views, which now know where finer ones look; their maps; and the finer ones."""
    maps = {**known, **_dense_maps(network, [view for _, view in views if view not in known])}
    main = {view: maps[view] for _, view in views if is_main(view)}
    looks = _second_looks(pyramid, batch, views, main)
    told, closer = [], []
    for index, view in views:
        finer = looks.get(view, [])
        own = replace(view, closer=(*view.closer, *(other.window for other in finer)))
        maps[own] = maps.pop(view)
        told.append((index, own))
        closer += [(index, other) for other in finer]
    return told, maps, closer


def _scan(
    network: ContextNetwork, members: Sequence[_NumberedView], maps: dict[View, DenseMaps]
) -> Scan:
    maps |= _dense_maps(network, [view for _, view in members if view not in maps])
    main = [maps[view] for _, view in members if is_main(view)]
    views = Views.join(members, network.device)
    joined = ViewMaps.of([maps.pop(view) for _, view in members], views.pictures.sizes)
    return Scan(views, joined, main)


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
