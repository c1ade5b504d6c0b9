"""`rollsight hub`: runs the hub, and sets one up."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from protocol.errors import InputError
from rollsight.signals import stop_on_signals

if TYPE_CHECKING:
    from hub.office import Office
    from hub.settings import HubSettings

app = typer.Typer(rich_markup_mode=None)

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="The hub's settings, in TOML.")]


@app.callback(invoke_without_command=True)
def hub(context: typer.Context, config: Config = None) -> None:
    """Runs the hub: stores what nodes find, and serves the console."""
    context.obj = config
    if context.invoked_subcommand:
        return
    settings = _settings(context, config)
    stop = stop_on_signals()

    from hub.ingest_process import HubFailedError
    from hub.service import run_hub

    try:
        run_hub(settings, stop, lambda console, nodes: print(f"console {console}\nnodes {nodes}", flush=True))
    except HubFailedError as error:
        sys.exit(f"rollsight: {error}")


@app.command()
def add_user(
    context: typer.Context,
    name: str,
    replace: Annotated[bool, typer.Option("--replace", help="Give an existing user a new password.")] = False,
    config: Config = None,
) -> None:
    """Adds a user of the console. Asks for the password, or reads it from a pipe."""
    with _office(context, config) as office:
        if sys.stdin.isatty():
            password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
        else:
            password = sys.stdin.readline().rstrip("\r\n")
        office.add_user(name, password, replace=replace)
    print(f"{name} can log in.")


@app.command()
def enrol(
    context: typer.Context,
    node: Annotated[str, typer.Argument(help="A name for the node.")],
    line: Annotated[str, typer.Option(help="The line that it inspects. A new name makes a new line.")],
    key: Annotated[str, typer.Option(help="The node's public key.")],
    config: Config = None,
) -> None:
    """Lets a node connect, and write to one line."""
    with _office(context, config) as office:
        office.enrol(node, line, key)
    print(f"{node} is enrolled for {line}.")


@app.command()
def key(context: typer.Context, config: Config = None) -> None:
    """Prints the hub's public key, which each node's settings need."""
    with _office(context, config) as office:
        print(office.public_key)


@app.command()
def set_recipe(
    context: typer.Context,
    line: str,
    article: Annotated[str, typer.Option(help="The material, as the mill names it.")],
    engine: Annotated[Path, typer.Option(metavar="FILE", help="The engine. The line's nodes need a copy.")],
    false_alarms: Annotated[float | None, typer.Option(help="False alarms to allow per 100 m².")] = None,
    smallest_flaw_mm: Annotated[
        float | None, typer.Option(help="Flaws under this size are left out.")
    ] = None,
    second_look: Annotated[float | None, typer.Option(help="Percent of clean cloth sent to stage 2.")] = None,
    profile: Annotated[Path | None, typer.Option(metavar="FILE", help="The buyer's grading rules.")] = None,
    config: Config = None,
) -> None:
    """Sets what a line inspects with, from its next roll on."""
    from engines.bundle import Engine
    from protocol.recipe import Sensitivity
    from protocol.roll.profile import load_profile

    given = {
        "false_alarms_per_100_m2": false_alarms,
        "smallest_flaw_mm": smallest_flaw_mm,
        "second_look_percent": second_look,
    }
    sensitivity = Sensitivity(**{name: value for name, value in given.items() if value is not None})
    rules = load_profile(profile) if profile else None
    with _office(context, config) as office:
        recipe = office.set_recipe(line, article, Engine.load(engine).id, sensitivity, rules)
    print(f"From its next roll, {line} runs {recipe.article}, version {recipe.version}.")


def _settings(context: typer.Context, config: Path | None) -> "HubSettings":
    """`--config` may come before the subcommand or after it."""
    from hub.settings import HubSettings
    from protocol.config import load_config

    path = config or context.obj
    if path is None:
        raise InputError('Give the settings file with --config. One line is enough: folder = "hub-data"')
    return load_config(path, HubSettings)


def _office(context: typer.Context, config: Path | None) -> AbstractContextManager["Office"]:
    from hub.office import Office

    return Office.open(_settings(context, config))
