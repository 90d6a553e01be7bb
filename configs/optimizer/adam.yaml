_target_: torch.optim.Adam
lr: ${model.training.learning_rate}
