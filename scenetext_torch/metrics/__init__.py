"""The scoring protocols."""

from scenetext_torch.metrics.matching import WORD_PROTOCOLS
from scenetext_torch.metrics.scores import PixelScore, WordScore

__all__ = ["WORD_PROTOCOLS", "PixelScore", "WordScore"]
