"""The machine that the node is bolted to: where its cloth is, and what the node tells it."""
