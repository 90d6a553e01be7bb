"""Each region, padded to a square and scaled to a canonical size."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.regions import Regions


@dataclass(frozen=True)
class PatchFrames:
    """The square that each of N regions is seen through, in its picture's pixels."""

    centre: Tensor
    """N×2."""
    axis: Tensor
    """N×2: from the centre to the middle of the square's right side."""


def sample_points(pictures: ImageBatch, picture: Tensor, points: Tensor) -> Tensor:
    """N×C×K bilinear samples of float pictures at N×K×2 points; past a border, pixels repeat."""
    order, scale = picture.argsort(stable=True), _grid_scale(pictures, picture)[:, None]
    return _sample(pictures, picture, order, (points * scale - 1)[order].transpose(1, 2))


def sample_patches(pictures: ImageBatch, picture: Tensor, frames: PatchFrames, size: int) -> Tensor:
    """N×C×size×size samples of float pictures."""
    steps = torch.linspace(
        1 / size - 1, 1 - 1 / size, size, dtype=frames.axis.dtype, device=picture.device
    )
    scale, (x, y) = _grid_scale(pictures, picture), frames.axis.unbind(1)
    order = picture.argsort(stable=True)
    vectors = torch.stack([frames.centre, frames.axis, torch.stack([-y, x], 1)]) * scale
    centre, along, down = vectors[:, order, :, None]
    places = torch.addcmul(centre - 1, down, steps)[..., None] + (along * steps)[:, :, None]
    return _sample(pictures, picture, order, places.flatten(2)).unflatten(2, (size, size))


def mask_patches(pictures: ImageBatch, regions: Regions, frames: PatchFrames, size: int) -> Tensor:
    """N×size×size: 1 in each cell that holds a member of the region or lies beside one."""
    x, y = regions.coordinates(pictures)
    reach = frames.axis * (size / 2) / frames.axis.square().sum(1, keepdim=True)
    table = torch.cat([frames.centre - 0.5, reach], 1).T.contiguous()
    centre_x, centre_y, cos, sin = (row.index_select(0, regions.region) for row in table)
    x, y = x - centre_x, y - centre_y
    column = (x * cos + y * sin + size / 2).clamp_(0, size - 1).int()
    row = (y * cos - x * sin + size / 2).clamp_(0, size - 1).int()
    within = column.add_(row, alpha=size + 2).add_(size + 3)
    cell = within.long().add_(regions.region, alpha=(size + 2) ** 2)
    held = torch.zeros(len(regions), size + 2, size + 2, dtype=torch.bool, device=cell.device)
    held.view(-1).index_fill_(0, cell, True)
    held = held[:, 2:] | held[:, 1:-1] | held[:, :-2]
    return (held[..., 2:] | held[..., 1:-1] | held[..., :-2]).float()


def _grid_scale(pictures: ImageBatch, picture: Tensor) -> Tensor:
    """N×2: from pixels to the units of `grid_sample`, in which a picture is 2 wide and high."""
    return pictures.pixels.new_tensor([(2 / w, 2 / h) for h, w in pictures.sizes])[picture]


def _sample(pictures: ImageBatch, picture: Tensor, order: Tensor, places: Tensor) -> Tensor:
    """N×C×K, from N×2×K places in those units. These come in the `order` that sorts `picture`."""
    counts = torch.bincount(picture, minlength=len(pictures)).tolist()
    grids = places.transpose(1, 2).to(pictures.pixels.dtype)
    parts = [pictures.pixels.new_zeros(0, pictures.pixels.shape[1], places.shape[2])]
    for index, grid in enumerate(grids.split(counts)):
        if len(grid):
            own = functional.grid_sample(
                pictures[index][None], grid[None], "bilinear", "border", False
            )
            parts.append(own[0].transpose(0, 1))
    return torch.cat(parts).index_select(0, order.argsort())
