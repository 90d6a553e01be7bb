"""The default model, `context_crf`. Start at `model.py`."""
