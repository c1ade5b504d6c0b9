---
# rollsight deploy install inventory.yml
all:
  vars:
    # Logs in over SSH, and may use sudo.
    ansible_user: engineer
    rollsight_time_servers: [ntp.mill.example]

hubs:
  hosts:
    hub:
      ansible_host: 192.0.2.10

nodes:
  hosts:
    frame-1:
      ansible_host: 192.0.2.21
      rollsight_line: Line 1
      # Whatever node.toml may hold. Folders, addresses and keys are filled in.
      rollsight_node:
        camera:
          mm_per_px: 0.25
          source: { kind: simulated }

# The groups below may be left out, and a host may be in several.
workers:
  hosts:
    gpu-box:
      ansible_host: 192.0.2.11

job_runners:
  hosts:
    gpu-box:

prometheus_servers:
  hosts:
    hub:

# These get the software ahead, and run nothing until `rollsight deploy replace`.
spares:
  hosts:
    spare-1:
      ansible_host: 192.0.2.29
