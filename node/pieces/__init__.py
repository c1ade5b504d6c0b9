"""A station for hides or zippers: telling one piece from the next, and taking each to its verdict."""
