csv:
  _target_: pytorch_lightning.loggers.CSVLogger
  save_dir: null  # the run fills these in
  name: null
  version: null
