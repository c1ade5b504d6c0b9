"""Dashboards, alert rules and annotations in the mill's Grafana."""
