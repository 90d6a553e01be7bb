"""Di Zenzo's gradient of a colour image (Cho et al., section III-A)."""

import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.mosaic import Mosaic


def colour_edges(pictures: ImageBatch) -> Tensor:
    """P: how fast colour changes at each pixel, in the direction in which it changes fastest.

    That is the root of the structure tensor's larger eigenvalue, from central differences. At a
    picture's border, its pixels repeat.
    """
    from kornia.filters import spatial_gradient  # Only masks pay for this import.

    mosaic = Mosaic.shelves([functional.pad(p, (1, 1, 1, 1), "replicate") for p in pictures])
    parts = mosaic.cut(spatial_gradient(mosaic.pixels, "diff")[0], border=1)
    dx, dy = torch.cat([part.flatten(2) for part in parts], 2).unbind(1)
    xx, yy, xy = (dx * dx).sum(0), (dy * dy).sum(0), (dx * dy).sum(0)
    # The small terms give each root a gradient on flat colour.
    return ((xx + yy + ((xx - yy).square() + 4 * xy.square() + 1e-20).sqrt()) / 2 + 1e-12).sqrt()
