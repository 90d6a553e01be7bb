_target_: scenetext_torch.training.optimization.constant
