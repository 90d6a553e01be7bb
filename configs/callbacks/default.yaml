# Add any other with +callbacks.NAME._target_=MODULE.CLASS.
best:
  _target_: scenetext_torch.training.callbacks.BestCheckpoint
  dirpath: null  # null is run_dir
  filename: best
  monitor: validation_f
  mode: max
  enable_version_counter: false
last:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  dirpath: null
  filename: last
  enable_version_counter: false
pictures:
  _target_: scenetext_torch.training.callbacks.LogPictures
