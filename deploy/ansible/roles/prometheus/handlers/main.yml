---
- name: Restart Prometheus
  ansible.builtin.systemd_service:
    name: rollsight-prometheus
    state: restarted
    daemon_reload: true
