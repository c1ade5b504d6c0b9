"""What runs in the office."""
