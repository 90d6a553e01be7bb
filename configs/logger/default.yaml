# Add any other with +logger.NAME._target_=MODULE.CLASS.
defaults:
  - csv
  - tensorboard
