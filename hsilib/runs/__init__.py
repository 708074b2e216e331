"""Runs, their records, and training many of them."""
