"""An inventory, and the folder beside it in which a deploy keeps passwords and replacements."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deploy.playbooks import ansible_variables
from deploy.tools import run
from protocol.errors import InputError

# What says how to reach a board, as opposed to what its place on a line is.
_OF_THE_BOARD = (
    "ansible_host",
    "ansible_port",
    "ansible_user",
    "ansible_ssh_private_key_file",
    "rollsight_address",
)


class Inventory:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"There is no inventory {path}. `rollsight deploy example` prints one.")
        self.path = path.absolute()
        self._records = self.path.with_name(f"{path.name}.d")
        self._replacements = self._records / "replacements"
        self._spares_in_service = self._replacements / "spares.json"
        try:
            self._records.mkdir(mode=0o700, exist_ok=True)
            (self._records / ".gitignore").write_text("*-password\n")
        except OSError as error:
            raise InputError(f"Cannot write to {self._records}: {error.strerror}.") from error

    def options(self) -> list[str]:
        """For Ansible. It lays the replacements over the inventory, which is never rewritten."""
        sources = [self.path, *filter(Path.exists, [self._spares_in_service])]
        return [f"--inventory={source}" for source in sources]

    def replace(self, dead: str, spare: str, vault_options: Sequence[str] = ()) -> None:
        """From now on the dead node's name means the spare's board."""
        command = (sys.executable, "-m", "ansible", "inventory", "--list", *self.options(), *vault_options)
        listing = json.loads(run(*command, variables=ansible_variables()))
        variables = listing["_meta"]["hostvars"]
        if dead not in _hosts_in(listing, "nodes"):
            raise InputError(f"{dead} is not among the nodes of {self.path.name}.")
        if spare not in _hosts_in(listing, "spares"):
            raise InputError(f"{spare} is not among the spares of {self.path.name}.")
        given = variables.get(spare, {})
        if (place := given.get("replaces", dead)) != dead:
            raise InputError(f"{spare} is already in the place of {place}.")
        address = given.get("ansible_host", spare)
        board = {"ansible_host": address, "ansible_port": 22, "rollsight_address": address}
        board |= {name: given[name] for name in _OF_THE_BOARD if name in given}
        places = {name: variables[name]["replaces"] for name in _hosts_in(listing, "spares_in_service")}
        hosts = {name: {"replaces": place} for name, place in (places | {spare: dead}).items()}
        # As host_vars of the later source, they outrank whatever the inventory and its own host_vars say.
        (host_vars := self._replacements / "host_vars").mkdir(parents=True, exist_ok=True)
        (host_vars / f"{dead}.json").write_text(json.dumps(board, indent=2))
        self._spares_in_service.write_text(json.dumps({"spares_in_service": {"hosts": hosts}}, indent=2))


def _hosts_in(listing: dict[str, Any], name: str) -> set[str]:
    group = listing.get(name, {})
    return set(group.get("hosts", ())).union(
        *(_hosts_in(listing, each) for each in group.get("children", ()))
    )
