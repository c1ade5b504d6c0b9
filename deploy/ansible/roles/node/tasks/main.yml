---
- name: Run and enrol the node
  ansible.builtin.include_role:
    name: machine
  vars:
    service: node
    enrolment:
      name: "{{ inventory_hostname }}"
      line: "{{ rollsight_line | string }}"
    own_settings: "{{ lookup('template', 'workers.yml.j2') | from_yaml | combine(rollsight_node) }}"
