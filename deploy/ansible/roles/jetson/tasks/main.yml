---
- name: Install what pycuda and the TensorRT runner need
  ansible.builtin.include_role:
    name: packages
  vars:
    packages:
      - g++
      - python3-dev
      - python3-libnvinfer
      - python3-numpy
      - python3-pip
      - python3-pytools
      - python3-six
      - python3-venv
      - python3-wheel

- name: Bring pycuda's source
  ansible.builtin.copy:
    src: "{{ 'pycuda' | rollsight_source(rollsight_pycuda_version) }}"
    dest: /opt/rollsight/pycuda-{{ rollsight_pycuda_version }}.tar.gz
    mode: "0644"

# TensorRT exists only for JetPack's own Python, which this environment extends without changing it.
- name: Build pycuda
  ansible.builtin.shell:
    cmd: |
      set -e
      umask 022
      test -e /usr/local/cuda/include/cuda.h || { echo "Install JetPack's CUDA toolkit first." >&2; exit 1; }
      /usr/bin/python3 -m venv --clear --system-site-packages --without-pip tensorrt
      PATH=/usr/local/cuda/bin:$PATH tensorrt/bin/python -m pip install --no-index --no-deps \
        pycuda-{{ rollsight_pycuda_version }}.tar.gz
      tensorrt/bin/python -c 'import pycuda.driver, tensorrt'
      touch tensorrt/built-{{ host.l4t }}-{{ rollsight_pycuda_version }}
    chdir: /opt/rollsight
    creates: /opt/rollsight/tensorrt/built-{{ host.l4t }}-{{ rollsight_pycuda_version }}
  environment:
    # As a variable, since JetPack 4.6's pip has no such option. "0" is what turns isolation off.
    PIP_NO_BUILD_ISOLATION: "0"

- name: Set the power mode
  when: rollsight_power_mode is not none
  block:
    - name: Read the power mode
      ansible.builtin.command: nvpmodel -q
      register: power
      changed_when: false

    - name: Change the power mode
      when: (rollsight_power_mode | string) not in power.stdout_lines
      ansible.builtin.command:
        cmd: nvpmodel -m {{ rollsight_power_mode | int }}
        # Some changes ask to reboot, which is for the engineer to choose while cloth may be running.
        stdin: "no"
      changed_when: true

    - name: Check the power mode
      ansible.builtin.command: nvpmodel -q
      register: power
      changed_when: false
      failed_when: (rollsight_power_mode | string) not in power.stdout_lines
