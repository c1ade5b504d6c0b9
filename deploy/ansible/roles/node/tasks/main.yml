---
- name: Look for a calibration on the board
  ansible.builtin.find:
    paths: "{{ calibration }}"
    recurse: true
  register: on_board

- name: Give a board with none the calibration that was saved for its place
  ansible.builtin.include_tasks: restore_calibration.yml
  when: on_board.matched == 0 and saved_calibration is directory

- name: Save the board's calibration beside the inventory
  ansible.builtin.fetch:
    src: "{{ item.path }}"
    dest: "{{ saved_calibration }}/{{ item.path | relpath(calibration) }}"
    flat: true
  loop: "{{ on_board.files }}"
  loop_control:
    label: "{{ item.path }}"

- name: Run and enrol the node
  ansible.builtin.include_role:
    name: machine
  vars:
    service: node
    enrolment:
      name: "{{ inventory_hostname }}"
      line: "{{ rollsight_line | string }}"
    own_settings: "{{ lookup('template', 'workers.yml.j2') | from_yaml | combine(rollsight_node) }}"
