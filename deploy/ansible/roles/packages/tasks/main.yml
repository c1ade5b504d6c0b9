---
# Installs `packages` with no help from the host's network.
- name: Install what is missing
  vars:
    missing: "{{ packages | difference(host.packages.split()) | sort }}"
  when: missing | length > 0
  block:
    - name: Read the host's apt sources, keys and installed packages
      ansible.builtin.shell:
        cmd: >-
          set -o pipefail;
          tar -czh --ignore-failed-read etc/apt/sources.list etc/apt/sources.list.d etc/apt/trusted.gpg
          etc/apt/trusted.gpg.d etc/apt/keyrings usr/share/keyrings var/lib/dpkg/status | base64 -w0
        chdir: /
        executable: /bin/bash
      register: apt_state
      changed_when: false
      # It is megabytes long, and a source's address may hold a password.
      no_log: true

    - name: Fetch the packages here, and bring them
      ansible.builtin.copy:
        src: "{{ apt_state.stdout | rollsight_debs(host.architecture, missing) }}"
        dest: /var/cache/rollsight-debs.tar
        mode: "0600"

    # The apt module needs the system's Python, and would go to the network.
    - name: Install them
      ansible.builtin.shell:
        cmd: |
          set -e
          folder=$(mktemp -d -p /var/cache)
          trap 'rm -rf "$folder" /var/cache/rollsight-debs.tar' EXIT
          chmod 755 "$folder"
          tar -xf /var/cache/rollsight-debs.tar -C "$folder"
          # Their own units would listen on the network with no password. Ours run these programs instead.
          for unit in {{ missing | intersect(['prometheus', 'redis-server']) | join(' ') }}; do systemctl mask "$unit"; done
          apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$folder"/*.deb
      environment:
        DEBIAN_FRONTEND: noninteractive
      changed_when: true
