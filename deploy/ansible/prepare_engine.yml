---
# The hub runs this, as each service's own user. It activates nothing: only a recipe does.
- name: Make an engine ready
  hosts: all
  vars:
    ansible_python_interpreter: "{{ machine_python }}"
    engine_copy: "{{ machine_engines }}/{{ engine_file | basename }}"
  tasks:
    - name: Deliver the engine
      ansible.builtin.copy:
        src: "{{ engine_file }}"
        dest: "{{ engine_copy }}"
        mode: "0644"
      register: delivery

    - name: Prove it, build its plans and, on a canary, run it in shadow
      ansible.builtin.command:
        argv: "{{ machine_prepare + [engine_copy] }}"
        stdin: "{{ machine_order | b64decode }}"
      register: trial
      changed_when: false
      failed_when: false

    - name: Take a refused engine away again
      ansible.builtin.file:
        path: "{{ engine_copy }}"
        state: absent
      when: trial.rc != 0 and delivery is changed

    - name: Report
      ansible.builtin.debug:
        var: trial
      failed_when: trial.rc != 0
