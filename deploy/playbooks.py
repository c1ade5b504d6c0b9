"""Where the playbooks are, and how to run one with this environment's own Ansible."""

import sys
from pathlib import Path

PLAYBOOKS = Path(__file__).with_name("ansible")


def ansible_command(playbook: Path) -> list[str]:
    return [sys.executable, "-m", "ansible", "playbook", str(playbook)]


def ansible_variables() -> dict[str, str]:
    return {"ANSIBLE_CONFIG": str(PLAYBOOKS / "ansible.cfg"), "PYTHONWARNINGS": "ignore"}
