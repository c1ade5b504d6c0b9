---
# What a node and a worker share. `enrolment` has its name and, for a node, its line.
- name: Ask the hub for its keys
  ansible.builtin.shell:
    cmd: /usr/local/bin/rollsight-hub fleet keys && cat /var/lib/rollsight-hub/.ssh/id_ed25519.pub
  delegate_to: "{{ fleet_hub }}"
  run_once: true # noqa: run-once[task]
  register: hub_keys
  changed_when: false

- name: Run the service
  ansible.builtin.include_role:
    name: service
  vars:
    # The group input can read every keyboard, so only a node with a barcode scanner joins it.
    service_groups: "{{ ['dialout', 'gpio', 'plugdev', 'render', 'video'] + (['input'] if 'scanner' in own_settings else []) }}"
    wiring:
      state: /var/lib/rollsight-{{ service }}/state
      engines: /var/lib/rollsight-{{ service }}/engines
      device: "{{ rollsight_device }}"
      metrics_host: "{{ fleet_metrics_host }}"
      metrics_port: "{{ fleet_metrics_ports[service] }}"
      hub:
        address: tcp://{{ hostvars[fleet_hub].fleet_address }}:{{ hostvars[fleet_hub].fleet_hub_port }}
        public_key: "{{ (hub_keys.stdout_lines[0] | from_json).hub }}"
    jetson:
      tensorrt_python: /opt/rollsight/tensorrt/bin/python
    settings: >-
      {{ wiring | combine(jetson if host.l4t != '' and rollsight_device == 'tensorrt' else {},
                          own_settings, recursive=true) }}

- name: Make the folders for engines and the hub's key
  ansible.builtin.file:
    path: /var/lib/rollsight-{{ service }}/{{ item }}
    state: directory
    owner: rollsight-{{ service }}
    group: rollsight-{{ service }}
    mode: "0700"
    follow: false
  loop: [engines, .ssh]

- name: Let the hub deliver engines, as the service's user
  ansible.builtin.copy:
    dest: /var/lib/rollsight-{{ service }}/.ssh/authorized_keys
    content: "restrict {{ hub_keys.stdout_lines[1] }}\n"
    mode: "0644"

- name: Read its public key
  ansible.builtin.command: /usr/local/bin/rollsight-{{ service }} {{ service }} --print-key
  register: own_key
  changed_when: false

- name: Enrol it
  ansible.builtin.command:
    argv: [/usr/local/bin/rollsight-hub, fleet, enrol]
    stdin: "{{ enrolment | combine({'public_key': own_key.stdout, 'access': access}) | to_json }}"
  vars:
    access:
      ssh:
        host: "{{ hostvars[inventory_hostname].fleet_address }}"
        port: "{{ hostvars[inventory_hostname].ansible_port | default(22) | int }}"
        user: rollsight-{{ service }}
        host_key: "{{ host.host_key }}"
      python: "{{ release.parcels.python.folder }}/bin/python3"
      engines: /var/lib/rollsight-{{ service }}/engines
      prepare: ["/usr/local/bin/rollsight-{{ service }}", fleet, prepare]
  delegate_to: "{{ fleet_hub }}"
  register: enrolled
  changed_when: "'unchanged' not in enrolled.stdout"
