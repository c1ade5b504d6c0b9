"""Measures the figures in the docs, through the commands that users type. Run each with `python -m`."""
