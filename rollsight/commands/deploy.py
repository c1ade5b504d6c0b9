"""`rollsight deploy`: installs a fleet from an inventory. Options that it does not know go to Ansible."""

import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from protocol.errors import InputError

if TYPE_CHECKING:
    from deploy.inventory import Inventory

app = typer.Typer(rich_markup_mode=None, help="Installs, upgrades and removes a fleet, with Ansible.")
command = app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})

InventoryFile = Annotated[Path, typer.Argument(metavar="INVENTORY", help="The hosts, in Ansible's YAML.")]
Wheel = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The release to install. In a checkout, that is built.")
]


@app.command()
def example() -> None:
    """Prints an inventory to start from.

    Example: rollsight deploy example > inventory.yml
    """
    from deploy.playbooks import PLAYBOOKS

    print((PLAYBOOKS / "inventory.example.yml").read_text(), end="")


@command
def install(context: typer.Context, inventory: InventoryFile, wheel: Wheel = None) -> None:
    """Installs or upgrades every host, and applies changed settings.

    Example: rollsight deploy install inventory.yml
    """
    _install(_open(inventory), wheel, context.args)


@command
def replace(
    context: typer.Context, inventory: InventoryFile, dead: str, spare: str, wheel: Wheel = None
) -> None:
    """Gives a spare board the name, line, settings and calibration of a dead node, and shuts that out.

    Example: rollsight deploy replace inventory.yml frame-3 spare-1
    """
    hosts = _open(inventory)
    hosts.replace(dead, spare, [each for each in context.args if each.startswith(("--vault", "--ask-vault"))])
    _install(hosts, wheel, [f"--limit={dead}", *context.args])


@command
def roll_back(
    context: typer.Context,
    inventory: InventoryFile,
    restore_database: Annotated[
        bool, typer.Option("--restore-database", help="Even if that loses what the hub was told since.")
    ] = False,
) -> None:
    """Takes each service back to the release and settings that it had before its last change.

    Example: rollsight deploy roll-back inventory.yml --limit frame-3
    """
    _play("roll_back.yml", _open(inventory), context.args, restore_database=restore_database)


@command
def remove(
    context: typer.Context,
    inventory: InventoryFile,
    purge: Annotated[bool, typer.Option("--purge", help="Also delete all rolls, photos and keys.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Removes the services and the software. The data stays, for a later install.

    Example: rollsight deploy remove inventory.yml --limit frame-3
    """
    hosts = _open(inventory)
    if not yes:
        also = ", and delete all their data" if purge else ""
        typer.confirm(f"Remove rollsight from these hosts{also}?", abort=True, err=True)
    _play("remove.yml", hosts, context.args, purge=purge)


def _open(path: Path) -> "Inventory":
    if find_spec("ansible") is None:
        raise InputError("Deploying needs Ansible. Install rollsight with its `deploy` extra.")
    from deploy.inventory import Inventory

    return Inventory(path)


def _install(inventory: "Inventory", wheel: Path | None, options: list[str]) -> None:
    from deploy.parcels import build_wheel, requirements_of

    with tempfile.TemporaryDirectory() as scratch:
        wheel = wheel or build_wheel(Path(scratch))
        requirements_of(wheel, ())
        _play("install.yml", inventory, options, rollsight_wheel=str(wheel.absolute()))


def _play(playbook: str, inventory: "Inventory", options: list[str], **variables: object) -> None:
    from deploy.playbooks import PLAYBOOKS, ansible_command, ansible_variables

    words = [
        *ansible_command(PLAYBOOKS / playbook),
        *inventory.options(),
        f"--extra-vars={json.dumps(variables)}",
    ]
    if subprocess.run([*words, *options], env=ansible_variables() | dict(os.environ)).returncode:
        sys.exit("rollsight: Ansible did not finish on every host. The causes are above.")
