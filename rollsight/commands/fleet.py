"""`rollsight fleet`: roll-outs, and what the playbooks run on a fleet's hosts."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from protocol.errors import InputError
from rollsight.commands.office import keep_engine, open_office
from rollsight.commands.options import ConfigOption
from rollsight.signals import stop_on_signals

app = typer.Typer(
    rich_markup_mode=None, help="Rolls engines out, and serves the playbooks on a fleet's hosts."
)

Input = TypeVar("Input")
# A trial takes only the processor time that the line leaves.
TRIAL_NICENESS = 15


@app.command()
def roll_out(
    context: typer.Context,
    article: str,
    engine: Path,
    config: ConfigOption,
    batch: Annotated[int, typer.Option(min=1, help="Lines that switch together, after the canary.")] = 5,
    watch_s: Annotated[float, typer.Option(min=0, help="How long to watch the canary's first cloth.")] = 60,
) -> None:
    """On the hub: takes an engine to every line that runs the article. Exits 1 if it was rolled back.

    Example: rollsight fleet roll-out "Twill 240" twill.engine --config hub.toml
    """
    cancelled = stop_on_signals()
    from hub import rollout
    from hub.changes import TERMINAL

    with open_office(context, config) as office:
        ended = rollout.roll_out(
            office,
            TERMINAL,
            article,
            keep_engine(office, engine),
            lambda share, line: print(f"{share:4.0%} {line}", file=sys.stderr),
            cancelled.is_set,
            rollout.Pace(lines_per_batch=batch, watch_s=watch_s),
        )
    if ended.state != "done":
        sys.exit(f"Rolled back. {ended.cause}")
    print(f"{ended.article} now runs on the engine {ended.engine_id[:12]}.")


@app.command()
def prepare(engine: Path, config: ConfigOption) -> None:
    """On a node or worker: proves an engine and builds its plans. The hub pipes in what else to try.

    Example: rollsight fleet prepare twill.engine --config node.toml
    """
    os.nice(TRIAL_NICENESS)
    from node.trial import try_engine
    from protocol.trials import Order
    from rollsight.doctor.rounds import load_settings

    print(try_engine(load_settings(config), engine, Order() if sys.stdin.isatty() else _piped(Order)))


@app.command()
def enrol(context: typer.Context, config: ConfigOption) -> None:
    """On the hub: enrols the machine that a playbook pipes in, as JSON.

    Example: rollsight fleet enrol --config hub.toml < machine.json
    """
    from rollsight.fleet import enrolment

    new = _piped(enrolment.Enrolment)
    with open_office(context, config) as office:
        print("enrolled" if enrolment.enrol(office, new) else "unchanged")


@app.command()
def keys(context: typer.Context, config: ConfigOption) -> None:
    """On the hub: prints its public key and its workers', as JSON.

    Example: rollsight fleet keys --config hub.toml
    """
    from sqlalchemy import select

    from hub.store.tables.lines import WorkerRow

    with open_office(context, config) as office, office.database.reading() as session:
        workers = {row.name: row.public_key for row in session.scalars(select(WorkerRow))}
        print(json.dumps({"hub": office.public_key, "workers": workers}))


def _piped(kind: type[Input]) -> Input:
    import msgspec

    try:
        return msgspec.json.decode(sys.stdin.buffer.read() or b"{}", type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"Cannot read the input: {error}.") from error
