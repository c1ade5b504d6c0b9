---
# More settings for hub.toml.
rollsight_hub: {}
# The first user of the console. The password is made once, and kept beside the inventory.
rollsight_admin: admin
