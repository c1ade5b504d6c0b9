"""Stage 2 for leather: a class for every pixel."""
