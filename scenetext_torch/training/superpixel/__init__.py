"""Data, losses and AdaBoost, for training `superpixel_crf`."""
