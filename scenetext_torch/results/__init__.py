"""Lines, words and characters, with their export and drawing."""

from scenetext_torch.results.scene import Character, Line, Scene, Word

__all__ = ["Character", "Line", "Scene", "Word"]
