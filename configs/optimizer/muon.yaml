_target_: scenetext_torch.training.muon.Muon
lr: ${model.training.learning_rate}
weight_decay: 0.03
