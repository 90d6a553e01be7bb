import math

import kornia
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from scenetext_torch.swt.hog import hierarchical_hog


def test_hog_equals_a_plain_loop():
    patch, mask = torch.rand(10, 10).double(), (torch.rand(8, 8) > 0.3).double()
    levels = []
    for cells in (1, 2, 4):
        histogram = np.zeros((18, cells, cells))
        for y, x in np.argwhere(mask.numpy()):
            dx, dy = patch[y + 1, x + 2] - patch[y + 1, x], patch[y + 2, x + 1] - patch[y, x + 1]
            turn = (math.atan2(dy, dx) * 9 / math.pi - np.arange(18) + 9) % 18 - 9
            place = np.clip((np.array([y, x]) + 0.5) * cells / 8 - 0.5, 0, cells - 1)
            shares = [(1 - abs(v)).clip(0) for v in (turn, *(p - np.arange(cells) for p in place))]
            histogram += math.hypot(dx, dy) * np.einsum("b,r,c->brc", *shares)
        levels.append(np.sqrt(histogram / histogram.sum() + 1e-5).ravel())
    found = hierarchical_hog(patch[None], mask[None], floor=0)[0]
    assert found.numpy() == pytest.approx(np.concatenate(levels))


def test_hog_gradient_is_right_and_is_finite_on_flat_patches():
    assert torch.autograd.gradcheck(
        hierarchical_hog, torch.rand(1, 10, 10).double().requires_grad_()
    )
    flat = torch.ones(1, 10, 10, requires_grad=True)
    hierarchical_hog(flat).sum().backward()
    assert flat.grad.isfinite().all()


def test_hog_votes_with_kornias_gradient():
    patch = torch.rand(1, 10, 10).double()
    dx, dy = kornia.filters.spatial_gradient(patch[None], "diff", normalized=False)[
        0, 0, :, 1:-1, 1:-1
    ]
    turn = (dy.atan2(dx)[..., None] * 9 / math.pi - torch.arange(18) + 9) % 18 - 9
    votes = (dx.hypot(dy)[..., None] * (1 - turn.abs()).clamp(min=0)).sum((0, 1))
    assert_close(hierarchical_hog(patch, floor=0)[0, :18], (votes / votes.sum() + 1e-5).sqrt())


def test_several_masks_of_many_patches_give_what_each_gives_alone():
    patches, masks = torch.rand(130, 10, 10), (torch.rand(2, 130, 8, 8) > 0.5).float()
    together = hierarchical_hog(patches, masks)
    for kind, k in (0, 0), (1, 129):
        assert_close(together[kind, k], hierarchical_hog(patches[[k]], masks[kind, [k]])[0])
