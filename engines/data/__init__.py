"""Generated cloth, painted flaws and readers of labelled data."""
