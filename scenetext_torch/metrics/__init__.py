"""The scoring protocols."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scenetext_torch.metrics.matching import WORD_PROTOCOLS

if TYPE_CHECKING:
    from scenetext_torch.metrics.scores import PixelScore, WordScore

__all__ = ["WORD_PROTOCOLS", "PixelScore", "WordScore"]


def __getattr__(name: str) -> Any:
    """`scenetext score` does without torchmetrics, which takes seconds to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.scores"), name)
