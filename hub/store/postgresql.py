"""All that is particular to PostgreSQL. It is made to behave as SQLite does, so one set of rules holds."""

import importlib.util
import re
from typing import Any
from urllib.parse import quote, unquote

from sqlalchemy import URL, Connection, Engine, Table, event, func, make_url, select
from sqlalchemy.exc import ArgumentError

from protocol.errors import InputError

# Any number that no other program on this database locks.
_WRITERS_LOCK = int.from_bytes(b"rollsigh", "big")
_LONGEST_CONNECT_S = 5


def url_of(setting: str) -> URL:
    """The password runs to the last @, so its symbols need no escapes. No error quotes the setting."""
    form = "database_url must have the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
    parts = re.fullmatch(r"postgres(?:ql)?(?:\+psycopg)?://(?:([^:/?]*):(.*)@)?(.*)", setting.strip())
    if parts is None:
        raise InputError(form)
    user, password, place = parts.groups()
    login = "" if password is None else f"{user}:{quote(unquote(password), safe='')}@"
    try:
        url = make_url(f"postgresql+psycopg://{login}{place}")
    except (ArgumentError, ValueError):
        raise InputError(form) from None
    if not url.database:
        raise InputError(form)
    if importlib.util.find_spec("psycopg") is None:
        raise InputError("PostgreSQL needs an extra. In the checkout, run: pip install '.[postgres]'")
    return url.update_query_dict({"connect_timeout": str(_LONGEST_CONNECT_S), **url.query})


def prepare(engine: Engine, longest_lock_wait_s: int) -> None:
    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _record: object) -> None:
        connection.execute(f"SET lock_timeout = '{longest_lock_wait_s}s'")
        # Nodes are told that a commit is safe, whatever the server's own default is.
        connection.execute(
            "SELECT set_config('synchronous_commit', 'on', false)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )
        # Or a hub that lost power while writing would hold the lock for two hours.
        connection.execute("SET tcp_keepalives_idle = 10")
        connection.execute("SET tcp_keepalives_interval = 2")
        connection.commit()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
        else:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")


def number_on_from_the_last_row(connection: Connection, table: Table) -> None:
    """Rows that are inserted with their ids do not move the sequence."""
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(select(func.setval(sequence, func.max(column))))
