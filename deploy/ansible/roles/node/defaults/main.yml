---
# The line that it inspects.
rollsight_line: "{{ inventory_hostname }}"
# The settings for node.toml, of which the camera is required.
rollsight_node: {}
# The hosts that run its second stage.
rollsight_workers: "{{ groups['workers'] | default([]) }}"
