---
- name: Run and enrol the worker
  ansible.builtin.include_role:
    name: machine
  vars:
    service: worker
    enrolment:
      name: "{{ hostvars[inventory_hostname].fleet_worker_name }}"
    own_settings: "{{ {'listen': 'tcp://0.0.0.0:' ~ fleet_worker_port} | combine(rollsight_worker) }}"
