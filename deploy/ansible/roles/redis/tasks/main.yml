---
# Runners trust this one certificate, so it needs no authority. A new address gets a new one.
- name: Make Redis's certificate
  ansible.builtin.shell:
    cmd: |
      set -e
      if text=$(openssl x509 -in redis.crt -noout -text -checkend 31536000); then
        grep -qFw {{ fleet_address | quote }} <<<"$text" && exit
      fi
      umask 077
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650 -subj /CN=rollsight-redis \
        -addext subjectAltName={{ (kind ~ ':' ~ fleet_address) | quote }} -keyout redis.key -out redis.crt
      chown redis redis.key
      chmod 644 redis.crt
      echo made
    chdir: /etc/rollsight
    executable: /bin/bash
  vars:
    kind: "{{ 'IP' if fleet_address is match('[0-9.]+$') else 'DNS' }}"
  register: certificate
  changed_when: "'made' in certificate.stdout_lines"
  notify: Restart Redis

- name: Write Redis's settings and unit
  ansible.builtin.template:
    src: "{{ item.path | basename }}.j2"
    dest: "{{ item.path }}"
    group: "{{ item.group }}"
    mode: "{{ item.mode }}"
  loop:
    - { path: /etc/rollsight/redis.conf, group: redis, mode: "0640" }
    - { path: /etc/systemd/system/rollsight-redis.service, group: root, mode: "0644" }
  diff: false
  notify: Restart Redis

- name: Restart it now if it has changed
  ansible.builtin.meta: flush_handlers

- name: Run Redis
  ansible.builtin.systemd_service:
    name: rollsight-redis
    state: started
    enabled: true
