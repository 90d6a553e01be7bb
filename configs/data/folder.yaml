# Your own images, with labels as in docs/data.md. A quarter is held back for validation.
_target_: scenetext_torch.training.datamodule.DatasetDataModule
name: folder
root: ???
batch_size: 4
workers: 0
