---
# A mode's number in /etc/nvpmodel.conf. Left out, the board keeps its own: the numbers differ between boards.
rollsight_power_mode: null
# By release of Jetson Linux: 32 is JetPack 4.6, 35 is 5, 36 is 6, and later ones are 7.
rollsight_pycuda_version: "{{ {'32': '2020.1', '35': '2024.1.2', '36': '2024.1.2'}.get(host.l4t, '2025.1.2') }}"
