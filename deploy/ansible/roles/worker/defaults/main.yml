---
# More settings for worker.toml.
rollsight_worker: {}
