---
- name: Write Prometheus's settings
  ansible.builtin.template:
    src: prometheus.yml.j2
    dest: /etc/rollsight/prometheus.yml
    mode: "0644"
  notify: Restart Prometheus

- name: Write Prometheus's unit
  ansible.builtin.template:
    src: rollsight-prometheus.service.j2
    dest: /etc/systemd/system/rollsight-prometheus.service
    mode: "0644"
  notify: Restart Prometheus

- name: Restart it now if it has changed
  ansible.builtin.meta: flush_handlers

- name: Run Prometheus
  ansible.builtin.systemd_service:
    name: rollsight-prometheus
    state: started
    enabled: true
