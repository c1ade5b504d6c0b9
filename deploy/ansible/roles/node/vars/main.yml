---
calibration: /var/lib/rollsight-node/state/calibration
saved_calibration: "{{ fleet_records }}/calibration/{{ inventory_hostname }}"
