"""`rollsight bench`: rollsight and its peers in turn, on the same frames, cores and runtime."""
