"""`rollsight hub`: runs the hub, and sets one up."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from hub.roles import Role
from rollsight.commands.office import hub_settings, keep_engine, open_office
from rollsight.commands.options import DEFAULT, FalseAlarms, SecondLookPercent, SmallestFlawMm
from rollsight.signals import stop_on_signals

app = typer.Typer(rich_markup_mode=None)

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="The hub's settings, in TOML.")]


@app.callback(invoke_without_command=True)
def hub(context: typer.Context, config: Config = None) -> None:
    """Runs the hub: stores what nodes find, and serves the console.

    Example: rollsight hub --config hub.toml
    """
    context.obj = config
    if context.invoked_subcommand:
        return
    settings = hub_settings(context, config)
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
    role: Annotated[Role | None, typer.Option(help="Admin for the first user, and viewer after.")] = None,
    config: Config = None,
) -> None:
    """Adds a user of the console. Asks for the password, or reads it from a pipe.

    Example: rollsight hub --config hub.toml add-user ada
    """
    with open_office(context, config) as office:
        role = office.add_user(name, _password(), role)
    print(f"{name} can log in, as {role.words}.")


@app.command()
def reset_user(
    context: typer.Context,
    name: str,
    role: Annotated[Role | None, typer.Option(help="A new role too.")] = None,
    config: Config = None,
) -> None:
    """Gives a user a new password, ends their logins, and enables them if they were disabled.

    Example: rollsight hub --config hub.toml reset-user ada
    """
    from hub import accounts, passwords
    from hub.changes import TERMINAL

    with open_office(context, config) as office:
        password_hash = passwords.hash_of_new(_password())
        with office.database.writing() as session:
            user = accounts.user_named(session, name)
            accounts.set_password(session, TERMINAL, user, password_hash)
            accounts.set_enabled(session, TERMINAL, user, True)
            accounts.set_role(session, TERMINAL, user, role or Role(user.role))
    print(f"{user.name} can log in with the new password, as {Role(user.role).words}.")


@app.command()
def add_token(
    context: typer.Context,
    user: str,
    name: Annotated[str, typer.Argument(help="What the token is for.")],
    role: Annotated[Role, typer.Option(help="At most the user's own.")] = Role.VIEWER,
    config: Config = None,
) -> None:
    """Makes an API token for a user, and prints it, this once.

    Example: rollsight hub --config hub.toml add-token ada ERP
    """
    from hub import accounts, auth
    from hub.changes import TERMINAL

    with open_office(context, config) as office, office.database.writing() as session:
        token = auth.make_api_token(session, TERMINAL, accounts.user_named(session, user), name, role)
    print(token)


@app.command()
def enrol(
    context: typer.Context,
    node: Annotated[str, typer.Argument(help="A name for the node.")],
    line: Annotated[str, typer.Option(help="The line that it inspects. A new name makes a new line.")],
    key: Annotated[str, typer.Option(help="The node's public key.")],
    config: Config = None,
) -> None:
    """Lets a node connect, and write to one line.

    Example: rollsight hub --config hub.toml enrol frame-1 --line "Line 1" --key KEY
    """
    with open_office(context, config) as office:
        office.enrol(node, line, key)
    print(f"{node} is enrolled for {line}.")


@app.command()
def enrol_worker(
    context: typer.Context,
    worker: Annotated[str, typer.Argument(help="A name for the worker.")],
    key: Annotated[str, typer.Option(help="The worker's public key.")],
    config: Config = None,
) -> None:
    """Lets a worker serve the hub's nodes.

    Example: rollsight hub --config hub.toml enrol-worker gpu-1 --key KEY
    """
    with open_office(context, config) as office:
        office.enrol_worker(worker, key)
    print(f"{worker} is enrolled.")


@app.command()
def revoke(context: typer.Context, name: str, config: Config = None) -> None:
    """Shuts out a node or a worker, and ends its connections. What a node has sent stays.

    Example: rollsight hub --config hub.toml revoke frame-1
    """
    with open_office(context, config) as office:
        office.revoke(name)
    print(f"{name} is revoked.")


@app.command()
def key(context: typer.Context, config: Config = None) -> None:
    """Prints the hub's public key, which each node's settings need.

    Example: rollsight hub --config hub.toml key
    """
    with open_office(context, config) as office:
        print(office.public_key)


@app.command()
def set_recipe(
    context: typer.Context,
    line: str,
    article: Annotated[str, typer.Option(help="The material, as the mill names it.")],
    engine: Annotated[Path, typer.Option(metavar="FILE", help="The engine. Nodes fetch it from the hub.")],
    false_alarms: FalseAlarms = DEFAULT.false_alarms_per_100_m2,
    smallest_flaw_mm: SmallestFlawMm = DEFAULT.smallest_flaw_mm,
    second_look: SecondLookPercent = DEFAULT.second_look_percent,
    profile: Annotated[Path | None, typer.Option(metavar="FILE", help="The buyer's grading rules.")] = None,
    config: Config = None,
) -> None:
    """Sets what a line inspects with, from its next roll on.

    Example: rollsight hub --config hub.toml set-recipe "Line 1" --article Twill --engine twill.engine
    """
    from protocol.recipe import Sensitivity
    from protocol.roll.profile import load_profile

    sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
    rules = load_profile(profile) if profile else None
    with open_office(context, config) as office:
        recipe = office.set_recipe(line, article, keep_engine(office, engine), sensitivity, rules)
    print(f"From its next roll, {line} runs {recipe.article}, version {recipe.version}.")


@app.command()
def add_engine(context: typer.Context, engine: Path, config: Config = None) -> None:
    """Keeps an engine at the hub, and prints its id and the hub's signature of it.

    Example: rollsight hub --config hub.toml add-engine twill.engine
    """
    with open_office(context, config) as office:
        engine_id = keep_engine(office, engine)
        print(f"id {engine_id}\nsignature {office.signer.sign_engine(engine_id)}")


@app.command()
def backup(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The file to make, or a folder to make a dated one in.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace the file if it exists.")] = False,
    config: Config = None,
) -> None:
    """Saves the database, photos, engines and keys in one file. The hub may be running.

    Example: rollsight hub --config hub.toml backup /mnt/backups
    """
    from hub.backup.save import back_up

    file, counts = back_up(hub_settings(context, config), file, replace=replace)
    print(f"{file} holds the database, photos: {counts['photos']:,}, engines: {counts['engines']}.")
    print("It also holds the hub's secret keys. Keep it as safe as the hub.")


@app.command()
def restore(
    context: typer.Context,
    file: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Even if the hub holds data.")] = False,
    config: Config = None,
) -> None:
    """Puts a backup in the hub's place, on either kind of database. A hub that runs pauses meanwhile.

    Example: rollsight hub --config hub.toml restore backup.tar --replace
    """
    from hub.backup.restore import restore

    restored = restore(hub_settings(context, config), file, replace=replace)
    print(f"The hub is as it was on {datetime.fromtimestamp(restored.made_at):%d %b %Y at %H:%M}.")
    if restored.shut_out is None:
        print("So are its users, tokens and enrolled keys: revoke again any that you have revoked since.")
    elif restored.shut_out:
        print("To keep out whoever was shut out since, it has:", *restored.shut_out, sep="\n  ")


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.buffer.readline().decode("utf-8-sig", errors="replace").rstrip("\r\n")
