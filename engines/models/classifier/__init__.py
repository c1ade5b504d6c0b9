"""Stage 2 for pieces that are judged as a whole, such as zippers."""
