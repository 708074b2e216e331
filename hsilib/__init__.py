"""Hyperspectral image classification."""
