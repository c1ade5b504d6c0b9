"""What the playbooks need of the services' own code."""
