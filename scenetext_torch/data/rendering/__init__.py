"""Scenes with text, drawn from fonts, with exact words, characters and strokes."""

from scenetext_torch.data.rendering.scenes import RenderedScenes, Renderer, Style

__all__ = ["RenderedScenes", "Renderer", "Style"]
