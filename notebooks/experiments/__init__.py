"""The runs behind the lessons: one module per paper, with functions from parameters to lists of runs."""
