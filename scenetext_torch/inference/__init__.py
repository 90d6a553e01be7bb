"""What every model offers its users: `load`, checkpoints, `predict` and streaming."""
