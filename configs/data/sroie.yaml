_target_: scenetext_torch.training.datamodule.DatasetDataModule
name: sroie
root: ${data_root}/receipts
batch_size: 4
workers: 0
