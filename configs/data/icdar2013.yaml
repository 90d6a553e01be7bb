_target_: scenetext_torch.training.datamodule.DatasetDataModule
name: icdar2013
root: ${data_root}/icdar2013
batch_size: 4
workers: 0
