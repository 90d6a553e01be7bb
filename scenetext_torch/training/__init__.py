"""Training and evaluation, on Lightning and Hydra."""
