"""The connection to the database, which is SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, create_engine
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from hub.store import postgresql, sqlite
from protocol.errors import InputError

LONGEST_LOCK_WAIT_S = 10
MIGRATIONS = "hub.store:migrations"


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # For messages. The URL itself may hold a password.
        self.name = url.database
        self._engine = create_engine(
            url,
            # Requests that waited for a connection would hold the threads that others need to give one back.
            max_overflow=-1,
            # A server may have been restarted since a connection was last used.
            pool_pre_ping=not self.is_sqlite,
            # Errors are logged, and parameters include the hashes of passwords.
            hide_parameters=True,
        )
        (sqlite if self.is_sqlite else postgresql).prepare(self._engine, LONGEST_LOCK_WAIT_S)
        self._writer = self._engine.execution_options(writes=True)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """One consistent view, which neither waits for a writer nor holds one up."""
        with Session(self._engine) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction, which is on the disk when the block ends. Writers take turns."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            cause = str(error.orig).partition("\n")[0].rstrip(".")
            raise InputError(f"Cannot use the database {self.name}: {cause}.") from error

    def migrate(self) -> None:
        with self.explaining_errors():
            with self._engine.connect() as connection:
                revision = revision_of(connection)
            if revision not in (None, *known_revisions()):
                raise InputError(f"The database {self.name} was made by a newer rollsight. Upgrade this one.")
            # Most openings have nothing to do, and need not wait for their turn to write.
            if revision != known_revisions()[0]:
                with self._writer.begin() as connection:
                    upgrade(connection)

    def close(self) -> None:
        self._engine.dispose()


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


@cache
def known_revisions() -> tuple[str, ...]:
    """The newest first."""
    return tuple(script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions())


def upgrade(connection: Connection, revision: str = "head") -> None:
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, revision)


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", MIGRATIONS)
    return config
