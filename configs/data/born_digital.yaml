_target_: scenetext_torch.training.datamodule.DatasetDataModule
name: born_digital
root: ${data_root}/born_digital
batch_size: 4
workers: 0
