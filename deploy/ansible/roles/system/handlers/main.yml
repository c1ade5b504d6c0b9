---
- name: Restart chrony
  ansible.builtin.systemd_service:
    name: chrony
    state: restarted
    enabled: true

- name: Restart the journal
  ansible.builtin.systemd_service:
    name: systemd-journald
    state: restarted
