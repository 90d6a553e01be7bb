"""Differentiable features of pixels and patches."""
