"""All that is particular to SQLite."""

from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, event


def url_of(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def prepare(engine: Engine, longest_lock_wait_s: int) -> None:
    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _record: object) -> None:
        # The driver would begin transactions late, and not at all for reads. `begin` does it instead.
        connection.isolation_level = None
        connection.execute(f"PRAGMA busy_timeout = {1000 * longest_lock_wait_s}")
        connection.execute("PRAGMA journal_mode = WAL")
        # WAL's usual NORMAL can lose the last commits in a power cut, after nodes were told they are safe.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        # The log grows while a long read, such as a backup, is open. This gives the room back.
        connection.execute("PRAGMA journal_size_limit = 64000000")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A writer takes the lock first: one that read and then asked for it would fail instead of waiting.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
