---
- name: Read Redis's certificate
  ansible.builtin.slurp:
    src: /etc/rollsight/redis.crt
  delegate_to: "{{ fleet_hub }}"
  register: certificate

- name: Trust that certificate
  ansible.builtin.copy:
    content: "{{ certificate.content | b64decode }}"
    dest: /etc/rollsight/redis.crt
    mode: "0644"

- name: Run the service
  ansible.builtin.include_role:
    name: service
  vars:
    service: jobs
    service_groups: [render, video]
    settings: "{{ fleet_redis | combine(rollsight_jobs) }}"
