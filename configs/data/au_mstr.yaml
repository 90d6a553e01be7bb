_target_: scenetext_torch.training.datamodule.DatasetDataModule
name: au_mstr
root: ${data_root}/au_mstr
batch_size: 4
workers: 0
