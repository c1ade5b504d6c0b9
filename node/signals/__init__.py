"""What passes between the lead node and its machine: stop, lamps, markers, gate, heartbeat, and inputs."""
