---
- name: Look for a calibration on the board
  ansible.builtin.command: find {{ calibration }} -type f
  register: on_board
  changed_when: false
  failed_when: false

- name: Give a board with none the calibration that was saved for its place
  ansible.builtin.include_tasks: restore_calibration.yml
  when: on_board.stdout == '' and saved_calibration is directory

- name: Save the board's calibration beside the inventory
  ansible.builtin.fetch:
    src: "{{ item }}"
    dest: "{{ saved_calibration }}/{{ item | relpath(calibration) }}"
    flat: true
  loop: "{{ on_board.stdout_lines }}"

- name: Run and enrol the node
  ansible.builtin.include_role:
    name: machine
  vars:
    service: node
    enrolment:
      name: "{{ inventory_hostname }}"
      line: "{{ rollsight_line | string }}"
    own_settings: "{{ lookup('template', 'workers.yml.j2') | from_yaml | combine(rollsight_node) }}"
