"""The one training loop, and how it is made fast."""
