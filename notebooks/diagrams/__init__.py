"""Our own drawings of the papers' diagrams: one module per paper, one function per diagram.

Each function returns a matplotlib Figure and neither saves nor shows it. Where a paper is silent, the drawing shows
our reading. The paper's equation number stands above a step, and the shape of its output below, channels first and
without the batch axis. Shaded maps and weights are illustrations, not trained values.
"""
