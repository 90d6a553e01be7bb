_target_: torch.optim.SGD
lr: ${model.training.learning_rate}
momentum: 0.9
