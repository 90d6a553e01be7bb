import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure, segmentation
from skimage.feature import structure_tensor_eigenvalues
from sklearn.ensemble import AdaBoostClassifier
from torch.testing import assert_close

from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.superpixel.adaboost import Stumps, window_features
from scenetext_torch.superpixel.edges import colour_edges
from scenetext_torch.superpixel.gabor import REACH, gabor_stroke_width
from scenetext_torch.superpixel.watershed import Superpixels, watershed


def test_colour_edges_are_the_structure_tensors_larger_eigenvalue():
    images = [torch.rand(3, 5, 7), torch.rand(3, 1, 4), torch.rand(3, 6, 1)]
    expected = []
    for image in images:
        padded = np.pad(image.numpy(), ((0, 0), (1, 1), (1, 1)), "edge")
        dy, dx = (g[:, 1:-1, 1:-1] for g in np.gradient(padded, axis=(1, 2)))
        tensor = [(a * b).sum(0) for a, b in ((dy, dy), (dy, dx), (dx, dx))]
        expected.append(structure_tensor_eigenvalues(tensor)[0].ravel() ** 0.5)
    assert colour_edges(ImageBatch.of(images)).numpy() == pytest.approx(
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


@given(st.integers(0, 1000))
def test_watershed_has_scikit_images_basins_and_their_adjacency(seed):
    image = torch.rand(4, 9, 13, generator=torch.Generator().manual_seed(seed))
    labels, count = watershed(image.permute(1, 2, 0).contiguous().numpy(), np.inf)
    assert count == segmentation.watershed(image[3].numpy()).max()
    assert measure.label(labels + 1, connectivity=1).max() == count
    sides = [(labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])]
    touching = {(min(p), max(p)) for a, b in sides for p in zip(a.flat, b.flat, strict=True)}
    edges = Superpixels.of(ImageBatch.of([image[:3]]), image[3].flatten(), 1e6).edges
    assert sorted(map(tuple, edges.T.tolist())) == sorted(p for p in touching if p[0] != p[1])
