import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from torch.testing import assert_close

from scenetext_torch.swt.forest import Forest
from scenetext_torch.swt.recogniser import HogRecogniser
from scenetext_torch.training.swt.recogniser import fit_recogniser


def test_the_forest_votes_as_scikit_learns_trees_do():
    generator = np.random.default_rng(0)
    features = generator.integers(0, 256, (600, 12), dtype=np.uint8)
    fitted = RandomForestClassifier(7, random_state=0).fit(features[:400], features[:400, 0] % 5)
    forest = Forest()
    forest.adopt(fitted)
    expected = sum(np.eye(5)[tree.predict(features).astype(int)] for tree in fitted.estimators_)
    assert forest(torch.from_numpy(features), 5).tolist() == expected.tolist()


def test_distance_is_to_the_nearest_example_of_the_chosen_class():
    examples = 0.4 * torch.rand(62, 1, 378) + 0.05 * torch.rand(62, 6, 378)
    recogniser = HogRecogniser()
    fit_recogniser(recogniser, list(examples), trees=12, dimensions=378, seed=0)
    classes = torch.tensor([61, 3, 3, 0, 17])
    queries = examples[classes, 2] + 0.01 * torch.randn(5, 378)
    letter, distance = recogniser(queries)
    assert letter.tolist() == classes.tolist()
    expected = torch.cdist(queries[:, None], examples[classes]).amin((1, 2))
    assert_close(distance, expected, atol=5e-3, rtol=0)
