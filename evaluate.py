"""Scores a checkpoint. See docs/evaluation.md, or run with --help."""

from pathlib import Path

from scenetext_torch.cli.programs import evaluate

if __name__ == "__main__":
    evaluate(str(Path(__file__).resolve().parent / "configs"))
