---
- name: Restart Redis
  ansible.builtin.systemd_service:
    name: rollsight-redis
    state: restarted
    daemon_reload: true
