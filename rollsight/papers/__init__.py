"""Each paper's own protocol, on its own data set. Nothing outside this folder knows those sets' layouts."""
