"""Finds text in photographs, reads it and cuts out its strokes, with differentiable CRFs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scenetext_torch.errors import InputError

if TYPE_CHECKING:
    from scenetext_torch.inference.checkpoint import load
    from scenetext_torch.results import Character, Line, Scene, Word

__version__ = "0.2.0.dev0"
__all__ = ["Character", "InputError", "Line", "Scene", "Word", "load"]


def __getattr__(name: str) -> Any:
    """Imports torch only when it is needed, so that `scenetext --help` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "inference.checkpoint" if name == "load" else "results"
    import_module(f"{__name__}.ops")  # Before anything else can import OpenCV.
    return getattr(import_module(f"{__name__}.{home}"), name)
