---
- name: Remove rollsight
  hosts: hubs:workers:nodes:job_runners:prometheus_servers:spares:!spares_in_service
  become: true
  tasks:
    - name: Revoke the keys of hosts that leave a hub behind
      ansible.builtin.command:
        argv: [/usr/local/bin/rollsight-hub, hub, revoke, "{{ item }}"]
        removes: /usr/local/bin/rollsight-hub
      loop: >-
        {{ ([inventory_hostname] if 'nodes' in group_names else [])
           + ([fleet_worker_name] if 'workers' in group_names else []) }}
      when: fleet_hub not in ansible_play_hosts_all
      delegate_to: "{{ fleet_hub }}"
      register: revoked
      failed_when: revoked.rc != 0 and 'There is no' not in revoked.stderr

    # A script, since the Python that modules need is among what goes.
    - name: Remove the services and the software
      ansible.builtin.script:
        cmd: files/remove.sh {{ 'purge' if purge | default(false) else '' }}
      register: removal
      changed_when: "'removed' in removal.stdout"
