---
- name: Install Debian packages
  ansible.builtin.include_role:
    name: packages
  vars:
    packages: >-
      {{ rollsight_packages | dict2items | selectattr('key', 'in', group_names + ['all'])
         | map(attribute='value') | flatten
         + (gstreamer if fleet_camera_kinds | intersect(['csi', 'gstreamer']) | length > 0 else []) }}
    gstreamer: [gstreamer1.0-plugins-base, gstreamer1.0-plugins-good, gstreamer1.0-tools]

- name: Make the folder for settings
  ansible.builtin.file:
    path: /etc/rollsight
    state: directory
    mode: "0755"

- name: Keep time
  ansible.builtin.blockinfile:
    path: /etc/chrony/chrony.conf
    marker: "# {mark} rollsight"
    block: "{{ lookup('template', 'chrony.conf.j2') }}"
  notify: Restart chrony

- name: Keep logs across restarts, and rotate them
  ansible.builtin.copy:
    dest: /etc/systemd/journald.conf.d/
    src: rollsight.conf
    mode: "0644"
    directory_mode: "0755"
  notify: Restart the journal
