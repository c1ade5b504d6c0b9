---
# Where the models run. A Jetson takes tensorrt, and any other host cpu.
rollsight_device: "{{ 'tensorrt' if host.l4t != '' else 'cpu' }}"
