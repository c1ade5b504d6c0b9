"""The paper's stage 1, kept as a baseline."""
