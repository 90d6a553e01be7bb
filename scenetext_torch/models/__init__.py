"""The models, their checkpoints and `load`."""
