"""Di Zenzo's gradient of a colour image."""

import torch
from torch import Tensor

from scenetext_torch.regions.pictures import Pictures


def colour_edges(pictures: Pictures) -> Tensor:
    """P: how fast colour changes at each pixel, in the direction in which it changes fastest.

    That is the root of the structure tensor's larger eigenvalue, from central differences. At a
    picture's border, its pixels repeat.
    """
    pixels = pictures.pixels.T
    left, right, up, down = (index.expand_as(pixels) for index in _neighbours(pictures))
    dx = (pixels.gather(1, right) - pixels.gather(1, left)) / 2
    dy = (pixels.gather(1, down) - pixels.gather(1, up)) / 2
    xx, yy, xy = (dx * dx).sum(0), (dy * dy).sum(0), (dx * dy).sum(0)
    # The small terms give each root a gradient on flat colour.
    return ((xx + yy + ((xx - yy).square() + 4 * xy.square() + 1e-20).sqrt()) / 2 + 1e-12).sqrt()


def _neighbours(pictures: Pictures) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    device = pictures.pixels.device
    layout = [pictures.starts[:-1], pictures.starts[1:], [width for _, width in pictures.sizes]]
    table = torch.tensor(layout, dtype=torch.int32, device=device)
    own = torch.arange(pictures.starts[-1], dtype=torch.int32, device=device)
    picture = torch.repeat_interleave(table[1] - table[0], output_size=len(own))
    start, end, width = (row.index_select(0, picture) for row in table)
    column = (own - start) % width
    left, right = own - (column > 0).int(), own + (column < width - 1)
    up, down = own - width * (own - width >= start), own + width * (own + width < end)
    return left.long(), right.long(), up.long(), down.long()
