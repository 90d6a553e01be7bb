"""Character candidates: the nodes of the detector's CRF."""

from dataclasses import dataclass

import torch
from torch import Tensor

from scenetext_torch.ops.containers import TensorTable


@dataclass(frozen=True)
class Candidates(TensorTable):
    """N candidates of a batch of images. Places and sizes are in the images' own pixels."""

    image: Tensor
    centre: Tensor
    """N×2."""
    size: Tensor
    """N×2: width along the text, and height across it."""
    direction: Tensor
    """N×2: the unit vector along the text."""
    colour: Tensor
    """N×3: mean RGB, from 0 to 1."""
    log_stroke_width: Tensor
    """w of eq. 5. As a logarithm, one σ_W serves text of every size."""
    letter: Tensor
    """The recogniser's class."""
    distance: Tensor
    """d of eq. 1: how unlike that class the candidate is."""

    @property
    def reach(self) -> Tensor:
        """N×2: the size that each one's influence field is drawn for."""
        return self.size

    @property
    def quads(self) -> Tensor:
        """N×4×2 corners, clockwise from the text's top left."""
        along = self.direction * self.size[:, :1] / 2
        down = perpendicular(self.direction) * self.size[:, 1:] / 2
        corners = [-along - down, along - down, along + down, down - along]
        return self.centre[:, None] + torch.stack(corners, 1)

    @property
    def boxes(self) -> Tensor:
        """N×4: upright boxes around the quads."""
        quads = self.quads
        return torch.cat([quads.amin(1), quads.amax(1)], 1)


def perpendicular(direction: Tensor) -> Tensor:
    """…×2 vectors, a quarter turn clockwise on the screen: from along the text to down it."""
    return torch.stack([-direction[..., 1], direction[..., 0]], -1)
