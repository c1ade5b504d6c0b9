"""Flaws over time and by where they came from, from totals that follow every review."""
