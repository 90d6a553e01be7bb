import kornia
import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.testing import assert_close
from torchvision import ops

from scenetext_torch.ops.boxes import areas, box_iou
from scenetext_torch.ops.geometry import on_pixel_centres, shift, turn
from scenetext_torch.ops.groups import group_mean
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.layers import ConvBnRelu
from scenetext_torch.ops.mosaic import Mosaic
from scenetext_torch.ops.patches import PatchFrames, sample_patches
from scenetext_torch.ops.regions import Regions
from scenetext_torch.ops.resampling import to_host_bytes, warp_smoothly


def test_patches_are_turned_crops_of_their_own_pictures():
    images = [torch.rand(1, 8, 9), torch.rand(1, 6, 6)]
    frames = PatchFrames(
        torch.tensor([[3.0, 3.0], [5.0, 4.0]]), torch.tensor([[0.0, 2.0], [2.0, 0.0]])
    )
    patches = sample_patches(ImageBatch.of(images), torch.tensor([1, 0]), frames, 4)
    assert_close(patches[0], images[1][:, 1:5, 1:5].rot90(1, (1, 2)))
    assert_close(patches[1], images[0][:, 2:6, 3:7])


def test_folded_norm_equals_torchs():
    layer, images = ConvBnRelu(3, 5, stride=2), torch.randn(4, 3, 8, 8)
    layer(3 * images + 1)
    layer.eval()
    assert_close(layer(images), layer[1](layer[0](images)).relu())


def test_pooling_over_overlapping_regions_of_two_pictures():
    images = [torch.rand(3, 2, 3), torch.rand(3, 4, 2)]
    pictures = ImageBatch.of(images)
    first = Regions.of(np.array([0, 1, 1, 5]), np.array([0, 0, 1, 1]), 2)
    regions = Regions.join([first, Regions.of(np.array([7]), np.array([0]), 1)], pictures)
    a, b = images
    expected = torch.stack([a[:, 0, :2].mean(1), (a[:, 0, 1] + a[:, 1, 2]) / 2, b[:, 3, 1]])
    assert_close(regions.pool(pictures.pixels), expected)
    assert_close(regions[torch.tensor([False, True, True])].pool(pictures.pixels), expected[1:])
    assert [v.tolist() for v in regions.coordinates(pictures)] == [[0, 1, 1, 2, 1], [0, 0, 0, 1, 3]]
    painted = regions.paint(torch.tensor([1.0, 2.0, 3.0]), pictures)
    assert painted[0].tolist() == [[[1, 2, 0], [0, 0, 2]]]


def test_box_operations_equal_torchvisions():
    first, second = (torch.rand(count, 2, 2).double().cumsum(1).flatten(1) for count in (7, 5))
    assert box_iou(first.numpy(), second.numpy()) == pytest.approx(
        ops.box_iou(first, second).numpy()
    )
    assert areas(first.numpy()) == pytest.approx(ops.box_area(first).numpy())
    assert box_iou(np.zeros((1, 4)), np.zeros((1, 4))).tolist() == [[0]]


def test_a_warp_that_does_not_shrink_equals_kornias():
    image = torch.randint(256, (3, 40, 50), dtype=torch.uint8)
    matrix = turn(0.2, 1.3) @ shift(-8, -12)
    matrix[2, 0] = 0.002
    theirs = kornia.geometry.warp_perspective(
        image[None].double(), torch.from_numpy(on_pixel_centres(matrix))[None], (20, 30)
    )
    ours = warp_smoothly(to_host_bytes(image), matrix, (30, 20))
    assert np.abs(ours - theirs[0].permute(1, 2, 0).numpy()).mean() < 1.5


def test_weighted_group_means_equal_scipys():
    values, weights, group = torch.rand(30, 1), torch.rand(30), torch.randint(4, (30,))
    means, mass = group_mean(values, group, 5, weights)
    totals = [
        ndimage.sum_labels(v.numpy(), group, range(4)) for v in (values[:, 0] * weights, weights)
    ]
    assert means[:, 0].tolist() == pytest.approx([*totals[0] / totals[1], 0], rel=1e-5)
    assert mass.tolist() == pytest.approx([*totals[1], 0], rel=1e-5)


@pytest.mark.parametrize("pack", [Mosaic.row, Mosaic.shelves])
def test_a_mosaic_gives_its_images_back_and_keeps_them_apart(pack):
    images = [1 + torch.rand(3, 4 * h, 4 * w) for h, w in torch.randint(1, 9, (20, 2)).tolist()]
    mosaic = pack(images, 4, gap=1)
    assert_close(mosaic.cut(mosaic.pixels[0]), images)
    assert ndimage.label(mosaic.pixels[0, 0], np.ones((3, 3)))[1] == 20
    assert torch.equal(mosaic.owners() < 20, mosaic.pixels[0, 0, ::4, ::4] > 0)
