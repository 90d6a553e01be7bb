"""Trains a model. See docs/training.md, or run with --help."""

from pathlib import Path

from scenetext_torch.cli.programs import train

if __name__ == "__main__":
    train(str(Path(__file__).resolve().parent / "configs"))
