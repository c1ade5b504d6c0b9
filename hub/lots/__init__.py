"""Lots of hides and zippers: their pieces after reviews, their sums, and their exports."""
