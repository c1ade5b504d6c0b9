---
# Nothing before the parcels may need Python: JetPack 4.6's is too old for Ansible, and a bare host has none.
- name: Survey the host
  ansible.builtin.raw: |
    echo "machine: '$(uname -m)'"
    echo "glibc: '$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)'"
    echo "architecture: '$(dpkg --print-architecture)'"
    echo "systemd: '$(systemctl --version | awk '{print $2; exit}')'"
    echo "l4t: '$(sed -n 's/^# R\([0-9]*\) .*/\1/p' /etc/nv_tegra_release 2>/dev/null)'"
    echo "host_key: '$(cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub)'"
    echo "groups: '$(cut -d: -f1 /etc/group | xargs)'"
    echo "packages: '$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | xargs)'"
    echo "parcels: '$(ls -d /opt/rollsight/* 2>/dev/null | xargs)'"
  register: survey
  changed_when: false
  check_mode: false

- name: Read the survey
  ansible.builtin.set_fact:
    # A login's banner and sudo's warnings come with it.
    host: >-
      {{ dict(survey.stdout | regex_findall("(?m)^([a-z0-9_]+): '(.*)'")) }}

- name: Make the parcels for this kind of host, or find them made
  ansible.builtin.set_fact:
    release: "{{ host | rollsight_release(rollsight_wheel, rollsight_extras + for_a_hub + for_a_camera) }}"
  vars:
    for_a_hub: "{{ ['deploy', 'postgres'] if 'hubs' in group_names else [] }}"
    for_a_camera: "{{ ['gige'] if 'genicam' in fleet_camera_kinds else [] }}"

- name: Unpack the parcels that it lacks
  ansible.builtin.script:
    cmd: "{{ item.script | quote }}"
  loop: "{{ release.parcels.values() | rejectattr('folder', 'in', host.parcels.split()) }}"
  loop_control:
    label: "{{ item.folder }}"
  changed_when: true
