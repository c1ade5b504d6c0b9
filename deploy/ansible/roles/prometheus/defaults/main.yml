---
# Prometheus has no login. For a Grafana on another machine, use 0.0.0.0:9090.
rollsight_prometheus_listen: 127.0.0.1:9090
rollsight_prometheus_keeps: 90d
