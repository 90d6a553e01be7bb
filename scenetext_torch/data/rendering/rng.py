"""The renderer's random choices."""

import math
import random

import numpy as np


class Rng(random.Random):
    """Python's generator, which is quick for single numbers, with a few more kinds of draw."""

    def bernoulli(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def noise(self, *shape: int) -> np.ndarray:
        return np.random.default_rng(self.getrandbits(32)).standard_normal(shape, dtype=np.float32)

    def colour(self) -> np.ndarray:
        """RGB from 0 to 255; often near black, white or grey, as signs are."""
        grey = self.choice([self.uniform(0, 60), self.uniform(190, 255), self.uniform(0, 255)])
        hue = np.array([self.uniform(0, 255) for _ in range(3)], np.float32)
        return grey + (hue - grey) * self.choice([0.08, 0.3, 1.0])

    def colour_against(self, other: np.ndarray, contrast: float) -> np.ndarray:
        """A colour whose brightness differs from another's by at least `contrast`, up to 100."""
        while True:
            colour = self.colour()
            if abs((colour - other) @ (0.3, 0.5, 0.2)) >= contrast:
                return colour
