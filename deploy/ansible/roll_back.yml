---
- name: Go back to the generation before
  hosts: nodes:workers:job_runners:hubs
  become: true
  tasks:
    - name: Switch each service back
      ansible.builtin.script:
        cmd: files/switch.sh {{ item }} previous {{ 'restore-database' if restore_database | default(false) else '' }}
      loop: "{{ fleet_services }}"
      register: switch
      changed_when: "'switched' in switch.stdout"
