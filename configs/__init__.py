"""The Hydra configs. A wheel holds them as `scenetext_torch.configs`."""
