"""Proposing regions, and pooling over them."""
