---
# The mill's own time servers, for the hub. All other hosts follow the hub.
rollsight_time_servers: []
# Each group's Debian packages.
rollsight_packages:
  all: [chrony]
  hubs: [fonts-noto-cjk, fonts-noto-core, openssh-client, openssl, redis-server]
  prometheus_servers: [prometheus]
