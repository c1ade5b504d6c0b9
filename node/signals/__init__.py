"""What passes between the lead node and its machine: stop, lamps, markers, heartbeat, and inputs."""
