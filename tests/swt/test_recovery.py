import numpy as np
import torch
from sklearn.naive_bayes import GaussianNB

from scenetext_torch.detection.graph import InfluenceField
from scenetext_torch.swt.recovery import Recovery


def test_recovery_is_gated_naive_bayes_within_the_field():
    generator = np.random.default_rng(0)
    rgb = generator.normal(150, 40, (40, 400, 3)).clip(0, 255).astype(np.uint8)
    mean, deviation = np.array([90, 120, 110.0]), np.array([20, 25, 30.0])
    gaussians = (torch.tensor(v[None]).float() for v in (mean, deviation))
    text = Recovery().text_map(
        rgb, torch.tensor([[20.0, 12, 30, 28]]), *gaussians, InfluenceField()
    )

    around = np.concatenate([rgb[7:11, 20:30], rgb[29:33, 20:30]]).reshape(-1, 3)
    samples = np.concatenate([around, [mean - deviation, mean + deviation]])
    bayes = GaussianNB(priors=[0.5, 0.5]).fit(samples, np.arange(len(samples)) >= len(around))
    pixels = rgb[12:28, :225].reshape(-1, 3)
    expected = bayes.predict(pixels) & (abs(pixels - mean) <= 3 * deviation).all(1)
    assert expected.any() and (text[12:28, :225].ravel() == expected).all()
    assert not text[:, 232:].any()
