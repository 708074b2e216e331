"""Executing the notebooks: find them, list their runs, train what is missing, and run them with papermill."""
