"""Pan et al.'s detector, `swt_crf`. Start at `model.py`."""
