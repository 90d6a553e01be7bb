_target_: scenetext_torch.training.optimization.cosine_decay
total_steps: null  # null is the run's own count
