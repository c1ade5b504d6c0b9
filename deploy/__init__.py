"""Installing a fleet with Ansible: the playbooks, and the parcels that they carry to offline hosts."""
