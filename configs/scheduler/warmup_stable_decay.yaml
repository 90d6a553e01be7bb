_target_: scenetext_torch.training.optimization.warmup_stable_decay
total_steps: null  # null is the run's own count
warmup_steps: 100
decay_share: 0.7
