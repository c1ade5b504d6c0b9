"""How the commands that run on the hub reach its settings, database and engines."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from protocol.errors import InputError

if TYPE_CHECKING:
    from hub.office import Office
    from hub.settings import HubSettings


def keep_engine(office: "Office", path: Path) -> str:
    from hub.changes import TERMINAL
    from hub.engine_store import add_engine

    try:
        with path.open("rb") as content:
            return add_engine(office, TERMINAL, content, path.name).engine_id
    except OSError as error:
        raise InputError(f"Cannot read the engine {path}: {error.strerror}.") from error


def hub_settings(context: typer.Context, config: Path | None) -> "HubSettings":
    """`--config` may come before the subcommand or after it."""
    from hub.settings import HubSettings
    from protocol.config import load_config

    path = config or context.obj
    if path is None:
        raise InputError('Give the settings file with --config. One line is enough: folder = "hub-data"')
    return load_config(path, HubSettings)


@contextmanager
def open_office(context: typer.Context, config: Path | None) -> Iterator["Office"]:
    from hub.office import Office

    with Office.open(hub_settings(context, config)) as office, office.database.explaining_errors():
        yield office
