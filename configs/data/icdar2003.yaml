_target_: scenetext_torch.training.datamodule.DatasetDataModule
name: icdar2003
root: ${data_root}/icdar2003
batch_size: 4
workers: 0
