"""Labelled images: public data sets, and rendered scenes."""
