"""Many simulated nodes against one real hub: `python -m benchmarks.fleet --help`."""
