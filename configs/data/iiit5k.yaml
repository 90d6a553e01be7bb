_target_: scenetext_torch.training.datamodule.DatasetDataModule
name: iiit5k
root: ${data_root}/iiit5k
batch_size: 4
workers: 0
