"""An inventory, and the folder beside it in which a deploy keeps passwords, calibrations and replacements."""

import json
import sys
from pathlib import Path
from typing import Any

from deploy.playbooks import ansible_variables
from deploy.tools import run
from protocol.errors import InputError

# What says how to reach a board, as opposed to what its place on a line is.
_OF_THE_BOARD = "ansible_"


class Inventory:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"There is no inventory {path}. `rollsight deploy example` prints one.")
        self.path = path.absolute()
        self.records = self.path.with_name(f"{path.name}.d")
        self.records.mkdir(mode=0o700, exist_ok=True)
        self._replacements = self.records / "replacements.json"

    def options(self) -> list[str]:
        """For Ansible. It lays the replacements over the inventory, which is never rewritten."""
        sources = [self.path, *([self._replacements] if self._replacements.exists() else [])]
        return [f"--inventory={source}" for source in sources]

    def replace(self, dead: str, spare: str) -> None:
        """From now on the dead node's name means the spare's board."""
        command = (sys.executable, "-m", "ansible", "inventory", "--list", *self.options())
        listing = json.loads(run(*command, variables=ansible_variables()))
        variables = listing["_meta"]["hostvars"]
        if dead not in _hosts_in(listing, "nodes"):
            raise InputError(f"{dead} is not among the nodes of {self.path.name}.")
        if spare not in _hosts_in(listing, "spares"):
            raise InputError(f"{spare} is not among the spares of {self.path.name}.")
        if (place := variables.get(spare, {}).get("replaces", dead)) != dead:
            raise InputError(f"{spare} is already in the place of {place}.")
        board = {"ansible_host": spare, "ansible_port": 22} | {
            name: value for name, value in variables.get(spare, {}).items() if name.startswith(_OF_THE_BOARD)
        }
        board["rollsight_address"] = variables.get(spare, {}).get("rollsight_address", board["ansible_host"])
        overlay: dict[str, Any] = {"nodes": {"hosts": {}}, "spares_in_service": {"hosts": {}}}
        if self._replacements.exists():
            overlay = json.loads(self._replacements.read_text())
        overlay["nodes"]["hosts"][dead] = board
        overlay["spares_in_service"]["hosts"][spare] = {"replaces": dead}
        self._replacements.write_text(json.dumps(overlay, indent=2))


def _hosts_in(listing: dict[str, Any], name: str) -> set[str]:
    group = listing.get(name, {})
    return set(group.get("hosts", ())).union(
        *(_hosts_in(listing, child) for child in group.get("children", ()))
    )
