import math

import numpy as np
import pytest
import torch
from skimage.feature import structure_tensor_eigenvalues
from sklearn.ensemble import AdaBoostClassifier
from torch.testing import assert_close

from scenetext_torch.features.colour_edges import colour_edges
from scenetext_torch.features.context import Stumps, window_features
from scenetext_torch.features.gabor import REACH, gabor_stroke_width
from scenetext_torch.features.hog import hierarchical_hog
from scenetext_torch.features.network import Convolution
from scenetext_torch.features.patches import Frames, sample_patches
from scenetext_torch.regions.pictures import Pictures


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


def test_patches_are_turned_crops_of_their_own_pictures():
    images = [torch.rand(1, 8, 9), torch.rand(1, 6, 6)]
    frames = Frames(torch.tensor([[3.0, 3.0], [5.0, 4.0]]), torch.tensor([[0.0, 2.0], [2.0, 0.0]]))
    patches = sample_patches(Pictures.of(images), torch.tensor([1, 0]), frames, 4)
    assert_close(patches[0], images[1][:, 1:5, 1:5].rot90(1, (1, 2)))
    assert_close(patches[1], images[0][:, 2:6, 3:7])


def test_colour_edges_are_the_structure_tensors_larger_eigenvalue():
    images = [torch.rand(3, 5, 7), torch.rand(3, 1, 4), torch.rand(3, 6, 1)]
    expected = []
    for image in images:
        padded = np.pad(image.numpy(), ((0, 0), (1, 1), (1, 1)), "edge")
        dy, dx = (g[:, 1:-1, 1:-1] for g in np.gradient(padded, axis=(1, 2)))
        tensor = [(a * b).sum(0) for a, b in ((dy, dy), (dy, dx), (dx, dx))]
        expected.append(structure_tensor_eigenvalues(tensor)[0].ravel() ** 0.5)
    assert colour_edges(Pictures.of(images)).numpy() == pytest.approx(
        np.concatenate(expected), abs=1e-4
    )


@pytest.mark.parametrize("width", [4, 6, 9])
@pytest.mark.parametrize("upright", [False, True])
def test_gabor_width_of_a_bar(width, upright):
    bar = torch.zeros(60, 60)
    bar[:, 25 : 25 + width] = 2
    found = gabor_stroke_width((bar if upright else bar.T)[None, None])[0, 0] * 2 * REACH
    found = found if upright else found.T
    assert found[30, 25 + width // 2].item() == pytest.approx(width, abs=1)
    assert found[30, 5].item() == 2 * REACH


def test_window_features_ignore_polarity():
    grey = torch.randn(1, 1, 12, 20)
    assert_close(window_features(grey), window_features(-grey), atol=1e-4, rtol=0)


def test_stumps_give_scikit_learns_scores():
    features = torch.randn(400, 5).numpy()
    boosted = AdaBoostClassifier(n_estimators=15).fit(features, features[:, :3].sum(1) > 0.3)
    stumps = Stumps()
    stumps.adopt(boosted)
    loaded = Stumps()
    loaded.load_state_dict(stumps.state_dict())
    expected = boosted.decision_function(features) * boosted.estimator_weights_.sum() / 2
    assert loaded(torch.tensor(features).T).numpy() == pytest.approx(expected, abs=1e-4)


def test_folded_norm_equals_torchs():
    layer, images = Convolution(3, 5, stride=2), torch.randn(4, 3, 8, 8)
    layer(3 * images + 1)
    layer.eval()
    assert_close(layer(images), layer[1](layer[0](images)).relu())
