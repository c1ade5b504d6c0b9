---
- name: Check the inventory
  hosts: all
  any_errors_fatal: true
  vars:
    known_groups: [hubs, nodes, workers, job_runners, prometheus_servers, spares]
  tasks:
    - name: Look for one hub
      ansible.builtin.assert:
        that: groups['hubs'] | default([]) | length == 1
        fail_msg: The inventory needs exactly one host in the group "hubs".
        quiet: true

    # A misspelt group would otherwise leave its hosts out without a word.
    - name: Look for each host's group
      ansible.builtin.assert:
        that: group_names | intersect(known_groups) | length > 0
        fail_msg: "{{ inventory_hostname }} is in none of the groups {{ known_groups | join(', ') }}."
        quiet: true

- name: Bring the software to every host, and start nothing
  hosts: hubs:workers:nodes:job_runners:prometheus_servers:spares:!spares_in_service
  become: true
  roles:
    - software
    - system
    - role: jetson
      when: host.l4t != ''

- name: Run the hub
  hosts: hubs
  become: true
  any_errors_fatal: true
  roles:
    - role: redis
      when: fleet_has_redis
    - hub

- name: Run the workers
  hosts: workers
  become: true
  serial: 1
  roles:
    - worker

# A release that fails on the first node reaches no other.
- name: Run the nodes
  hosts: nodes
  become: true
  serial: [1, 10]
  max_fail_percentage: 0
  roles:
    - node

- name: Run the job runners
  hosts: job_runners
  become: true
  roles:
    - job_runner

- name: Run Prometheus
  hosts: prometheus_servers
  become: true
  roles:
    - prometheus

- name: Remove releases that nothing can go back to
  hosts: hubs:workers:nodes:job_runners:prometheus_servers:spares:!spares_in_service
  become: true
  tasks:
    - name: Remove unused parcels
      ansible.builtin.script:
        cmd: files/prune.sh {{ release.parcels.values() | map(attribute='folder') | join(' ') }}
      register: pruned
      changed_when: "'removed' in pruned.stdout"
