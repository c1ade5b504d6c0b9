---
# Runs `service` with `settings`, as a user of its own.
- name: Make the user of the {{ service }}
  ansible.builtin.user:
    name: rollsight-{{ service }}
    system: true
    home: /var/lib/rollsight-{{ service }}
    create_home: false
    # No password matches this, and unlike a locked account it still admits the hub's key.
    password: "*"
    shell: "{{ '/bin/sh' if service in ['node', 'worker'] else '/usr/sbin/nologin' }}"
    groups: "{{ service_groups | default([]) | intersect(host.groups.split()) }}"

- name: Make the folders of the {{ service }}
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ item.owner }}"
    group: "{{ item.owner }}"
    mode: "{{ item.mode }}"
  loop:
    - { path: "/etc/rollsight/generations/{{ service }}/next", owner: root, mode: "0700" }
    - { path: "/var/lib/rollsight-{{ service }}", owner: "rollsight-{{ service }}", mode: "0700" }
  loop_control:
    label: "{{ item.path }}"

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
