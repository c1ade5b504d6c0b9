"""Stage 2: names what the screener flags."""
