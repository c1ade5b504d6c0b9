"""A node's calibrations: kept on its disk, and kept in step with the hub's copies."""
