"""Data and losses, for training the reader."""
