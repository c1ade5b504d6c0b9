"""Stage 1: the tiny network that sees every pixel."""
