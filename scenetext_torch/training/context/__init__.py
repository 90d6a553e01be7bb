"""Data, targets, losses and calibration, for training `context_crf`."""
