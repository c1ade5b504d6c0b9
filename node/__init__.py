"""What runs at the machine."""
