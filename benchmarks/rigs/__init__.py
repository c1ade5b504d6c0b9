"""Real servers that stand in for cameras, and send whatever pixels a test or benchmark gives them."""
