"""Cho et al.'s extractor, `superpixel_crf`. Start at `extractor.py`."""
