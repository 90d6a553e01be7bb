"""Data, thresholds and the recogniser, for training `swt_crf`."""
