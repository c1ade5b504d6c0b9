---
- name: Make the node's user
  ansible.builtin.include_role:
    name: service
    tasks_from: user
  vars:
    service: node

- name: Copy the calibration
  ansible.builtin.copy:
    src: "{{ saved_calibration }}/"
    dest: "{{ calibration }}/"
    owner: rollsight-node
    group: rollsight-node
    mode: "0640"
    directory_mode: "0750"
