"""Scores a model on a data set, and writes the report."""
