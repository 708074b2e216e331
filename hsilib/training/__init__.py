"""How any method is fitted. `loop.py` is the one training loop, and `fast/` holds what makes a network quicker."""
