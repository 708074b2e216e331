"""`hsilib bench`: the tuned path against a plain PyTorch script."""
