---
# Runs `service` with `settings`, as a user of its own.
- name: Make its user and folders
  ansible.builtin.import_tasks: user.yml

- name: Write the next generation of the {{ service }}
  ansible.builtin.template:
    src: "{{ item }}.j2"
    dest: /etc/rollsight/generations/{{ service }}/next/{{ item }}
    mode: "0600"
  loop: [settings, launcher, unit]
  diff: false

- name: Switch to the next generation of the {{ service }}
  ansible.builtin.script:
    cmd: files/switch.sh {{ service }} next
  register: switch
  changed_when: "'switched' in switch.stdout"
