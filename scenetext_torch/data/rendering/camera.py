"""What light and a camera do to a scene."""

import cv2
import numpy as np

from scenetext_torch.data.rendering.backgrounds import smooth_noise
from scenetext_torch.data.rendering.rng import Rng


def relight(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Uneven light, a cast shadow and glare, each by chance, on H×W×3 bytes."""
    height, width = image.shape[:2]
    gain = 1 + smooth_noise(rng, height, width, 3, 1) * rng.log_uniform(0.02, 0.2)
    if rng.bernoulli(0.15):
        edge = smooth_noise(rng, height, width, rng.randint(2, 6), 1) * rng.log_uniform(3, 60)
        gain *= 1 - rng.uniform(0.2, 0.6) * edge.clip(0, 1)
    lit = image * gain
    if rng.bernoulli(0.15):
        glare = (smooth_noise(rng, height, width, 4, 1) - 0.5).clip(0, 1) * rng.uniform(0.4, 0.9)
        lit += (255 - lit) * glare
    return lit.clip(0, 255).astype(np.uint8)


def photograph(rng: Rng, image: np.ndarray, blur: float) -> np.ndarray:
    """Exposure, blur of up to `blur` pixels, noise and JPEG loss, on H×W×3 bytes."""
    contrast = rng.uniform(0.3, 0.7) if rng.bernoulli(0.15) else rng.uniform(0.8, 1.1)
    levels = np.linspace(0, 1, 256)[:, None] ** rng.log_uniform(0.7, 1.4) * contrast
    levels = levels * (1 + 0.05 * rng.noise(3)) + rng.random() * (1 - contrast)
    image = cv2.LUT(image, (255 * levels).clip(0, 255).astype(np.uint8)[:, None])
    if rng.bernoulli(0.1) and blur >= 1:
        streak = np.zeros((9, 9), np.float32)
        x, y = (round(rng.uniform(-1, 1) * min(4, 1.5 * blur)) for _ in range(2))
        cv2.line(streak, (4 - x, 4 - y), (4 + x, 4 + y), (1.0,))
        image = cv2.filter2D(image, -1, streak / streak.sum())
    elif rng.bernoulli(0.6):
        image = cv2.GaussianBlur(image, (0, 0), rng.log_uniform(0.4, max(0.5, blur)))
    if rng.bernoulli(0.5):
        grain = rng.noise(*image.shape[:2], 1) * rng.log_uniform(1, 9)
        image = (image + grain).clip(0, 255).astype(np.uint8)
    if rng.bernoulli(0.4):
        _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(25, 90)])
        image = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return image
