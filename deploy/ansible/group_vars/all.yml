---
# What the playbooks work out. An inventory's own settings, and their defaults, are in roles/*/defaults.
ansible_python_interpreter: "{{ '' | rollsight_python }}"
fleet_hub: "{{ groups['hubs'] | first }}"
fleet_address: "{{ rollsight_address | default(ansible_host) | default(inventory_hostname) }}"
fleet_records: "{{ ansible_inventory_sources | first }}.d"
fleet_hub_port: "{{ rollsight_hub_port | default(5560) }}"
fleet_worker_port: "{{ rollsight_worker_port | default(7402) }}"
fleet_worker_name: "{{ inventory_hostname }}{{ '-worker' if 'nodes' in group_names else '' }}"
fleet_services: >-
  {{ {'hubs': 'hub', 'workers': 'worker', 'nodes': 'node', 'job_runners': 'jobs'}
     | dict2items | selectattr('key', 'in', group_names) | map(attribute='value') }}
# Job runners on other machines need a Redis on the network. With none, the hub runs its own.
fleet_has_redis: "{{ groups['job_runners'] | default([]) | length > 0 }}"
fleet_redis:
  redis_url: "rediss://{{ hostvars[fleet_hub].fleet_address }}:6379"
  redis_password: "{{ lookup('password', fleet_records ~ '/redis-password', chars='ascii_letters,digits', length=40) }}"
  redis_ca_file: /etc/rollsight/redis.crt
fleet_metrics_ports: { hub: 9750, worker: 9751, node: 9752 }
# Metrics need no login, so they are open to the network only where there is a Prometheus to read them.
fleet_metrics_host: "{{ '0.0.0.0' if groups['prometheus_servers'] | default([]) else '127.0.0.1' }}"
fleet_camera_kinds: >-
  {{ [(rollsight_node | default({})).camera | default([])] | flatten | map(attribute='source.kind', default='') }}
