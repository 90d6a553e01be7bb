_target_: torch.optim.AdamW
lr: ${model.training.learning_rate}
weight_decay: 0.01
