"""The text recogniser: its crops, its network and decoding."""
