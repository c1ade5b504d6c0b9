"""A database as pieces of msgpack, and back. Tables are read as the database has them, not as today's code
does, so a backup of an older schema can be loaded and then migrated."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection, MetaData, Table, insert, select

from hub.store import postgresql
from hub.store.database import upgrade
from hub.store.tables.base import Table as OurTable
from protocol.errors import InputError
from protocol.progress import with_progress

PIECE_BYTES = 4_000_000
# A cookie that was logged out since the backup must not come back with it.
_LEFT_OUT = ("alembic_version", "logins")
# A hub fills these by merely running.
_NOT_DATA = (*_LEFT_OUT, "retention")


def dump(connection: Connection) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each piece."""
    for table in _tables(connection).sorted_tables:
        if table.name not in _LEFT_OUT:
            columns = [str(column.name) for column in table.columns]
            for number, rows in enumerate(_pieces(connection, table)):
                yield f"{table.name}.{number:08}", msgspec.msgpack.encode((columns, rows))


def holds_data(connection: Connection) -> bool:
    tables = (table for table in _tables(connection).sorted_tables if table.name not in _NOT_DATA)
    return any(connection.execute(select(table).limit(1)).first() for table in tables)


def replace_all(connection: Connection, revision: str, pieces: Path) -> None:
    """Both databases can undo all of this, so within one transaction it happens wholly or not at all."""
    present = _tables(connection)
    others = present.tables.keys() - {*OurTable.metadata.tables, *_LEFT_OUT}
    if others and connection.dialect.name == "postgresql":
        raise InputError(
            f"The database has a table {min(others)!r} that is not the hub's. Restore into a new one."
        )
    present.drop_all(connection)
    upgrade(connection, revision)
    tables = [table for table in _tables(connection).sorted_tables if table.name not in _LEFT_OUT]
    # A migration may have put in first rows, which the backup has too.
    for table in reversed(tables):
        connection.execute(table.delete())
    for table in tables:
        own = sorted(pieces.glob(f"{table.name}.*"))
        for piece in with_progress(own, f"Loading the parts of the table {table.name}", len(own)):
            columns, rows = msgspec.msgpack.decode(piece.read_bytes(), type=tuple[list[str], list[list[Any]]])
            connection.execute(insert(table), [dict(zip(columns, row, strict=True)) for row in rows])
        if connection.dialect.name == "postgresql":
            postgresql.number_on_from_the_last_row(connection, table)
    upgrade(connection)


def _tables(connection: Connection) -> MetaData:
    tables = MetaData()
    tables.reflect(connection)
    return tables


def _pieces(connection: Connection, table: Table) -> Iterator[list[msgspec.Raw]]:
    rows: list[msgspec.Raw] = []
    size_bytes = 0
    # In order, because a row may name an earlier one of its own table.
    for row in connection.execute(
        select(table).order_by(*table.primary_key).execution_options(yield_per=500)
    ):
        rows.append(msgspec.Raw(msgspec.msgpack.encode(tuple(row))))
        size_bytes += len(rows[-1])
        if size_bytes >= PIECE_BYTES:
            yield rows
            rows, size_bytes = [], 0
    if rows:
        yield rows
