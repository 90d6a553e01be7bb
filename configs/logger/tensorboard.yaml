tensorboard:
  _target_: pytorch_lightning.loggers.TensorBoardLogger
  save_dir: null  # the run fills these in
  name: null
  version: null
  default_hp_metric: false
