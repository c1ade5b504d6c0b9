"""The words that nodes, workers and the hub share, and the pure rules on them."""
