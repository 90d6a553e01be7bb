"""The `scenetext` command."""

from scenetext_torch.cli.arguments import main

__all__ = ["main"]
