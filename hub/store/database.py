"""The connection to the database. All that is particular to SQLite is here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from protocol.errors import InputError

LONGEST_LOCK_WAIT_S = 10


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LONGEST_LOCK_WAIT_S},
            # Requests that waited for a connection would hold the threads that others need to give one back.
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _set_up)
        event.listen(self._engine, "begin", _begin)
        self._writer = self._engine.execution_options(writes=True)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """One consistent view, which neither waits for a writer nor holds one up."""
        with Session(self._engine) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction, which is on the disk when the block ends."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "hub.store:migrations")
        try:
            with self._writer.begin() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except DatabaseError as error:
            raise InputError(f"Cannot use the database {self._path}: {error.orig}.") from error
        except CommandError as error:
            raise InputError(f"{self._path} was made by a newer rollsight. Upgrade this one.") from error

    def close(self) -> None:
        self._engine.dispose()


def _set_up(connection: Any, _record: object) -> None:
    # The driver would begin transactions late, and not at all for reads. `_begin` does it instead.
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode = WAL")
    # WAL's usual NORMAL can lose the last commits in a power cut, after nodes were told that they are safe.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin(connection: Connection) -> None:
    # A writer takes the lock first: one that read and then asked for it would fail instead of waiting.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
