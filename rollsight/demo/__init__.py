"""A whole small mill on one machine: a hub, a worker and nodes, as real processes with real keys."""
