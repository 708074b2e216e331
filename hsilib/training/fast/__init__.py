"""Faster equals of plain layers. A network trains and predicts without any of them when `tuned=False`."""
