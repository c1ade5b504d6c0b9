---
# More settings for jobs.toml.
rollsight_jobs: {}
