---
# Extras of the rollsight package for this host, such as train on a job runner.
rollsight_extras: []
