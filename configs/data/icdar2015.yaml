_target_: scenetext_torch.training.datamodule.DatasetDataModule
name: icdar2015
root: ${data_root}/icdar2015
batch_size: 4
workers: 0
