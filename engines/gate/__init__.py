"""The gate that a retrained engine must pass."""
