"""The checks of the exercises, one module per notebook.

A check takes the student's function. It compares it with a library, with a case worked out on paper, or with a property
that the answer must have, so that reading a check does not give the solution.
"""
