---
- name: Run the service
  ansible.builtin.include_role:
    name: service
  vars:
    service: hub
    wiring:
      folder: /var/lib/rollsight-hub/state
      nodes_address: tcp://0.0.0.0:{{ fleet_hub_port }}
      console_host: 0.0.0.0
      metrics_host: "{{ fleet_metrics_host }}"
      metrics_port: "{{ fleet_metrics_ports.hub }}"
      console_names: ["{{ fleet_address }}"]
    settings: "{{ wiring | combine(fleet_redis if fleet_has_redis else {}, rollsight_hub) }}"

- name: Make the key that rolls engines out
  ansible.builtin.shell:
    cmd: >-
      runuser -u rollsight-hub -- mkdir -p -m 700 .ssh &&
      runuser -u rollsight-hub -- ssh-keygen -q -t ed25519 -N '' -C rollsight-hub -f .ssh/id_ed25519
    chdir: /var/lib/rollsight-hub
    creates: /var/lib/rollsight-hub/.ssh/id_ed25519

- name: Add the first admin
  ansible.builtin.command:
    argv: [/usr/local/bin/rollsight-hub, hub, add-user, "{{ rollsight_admin }}", --role, admin]
    stdin: "{{ lookup('password', fleet_records ~ '/admin-password', chars='ascii_letters,digits', length=24) }}"
  register: admin
  changed_when: admin.rc == 0
  failed_when: admin.rc != 0 and 'already' not in admin.stderr
  no_log: true

- name: Provision Grafana
  ansible.builtin.command: /usr/local/bin/rollsight-hub grafana sync
  when: "'grafana' in rollsight_hub"
  register: grafana
  changed_when: grafana.stdout is search('(?m)^(created|updated)')
  # A Grafana that is down holds nothing up.
  ignore_errors: true
