"""All that is particular to SQLite."""

import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, event

# Left to itself, SQLite soon asks only every 100 ms, and so misses the gaps between another's short writes.
ASK_AGAIN_EVERY_MS = 8


def url_of(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def prepare(engine: Engine, longest_lock_wait_s: int) -> None:
    patient = f"PRAGMA busy_timeout = {1000 * longest_lock_wait_s}"

    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _record: object) -> None:
        # The driver would begin transactions late, and not at all for reads. `begin` does it instead.
        connection.isolation_level = None
        connection.execute(patient)
        connection.execute("PRAGMA journal_mode = WAL")
        # WAL's usual NORMAL can lose the last commits in a power cut, after nodes were told they are safe.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        # The log grows while a long read, such as a backup, is open. This gives the room back.
        connection.execute("PRAGMA journal_size_limit = 64000000")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A writer takes the lock first: one that read and then asked for it would fail instead of waiting.
        if not connection.get_execution_options().get("writes"):
            connection.exec_driver_sql("BEGIN")
            return
        driver: Any = connection.connection.driver_connection
        driver.execute(f"PRAGMA busy_timeout = {ASK_AGAIN_EVERY_MS}")
        try:
            if not _gets_write_lock(driver, time.monotonic() + longest_lock_wait_s):
                # A last try, whose failure is reported as any other statement's is.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
        finally:
            driver.execute(patient)


def _gets_write_lock(driver: sqlite3.Connection, give_up_at_s: float) -> bool:
    while time.monotonic() < give_up_at_s:
        try:
            driver.execute("BEGIN IMMEDIATE")
            return True
        except sqlite3.Error as error:
            if "locked" not in str(error):
                break
    return False
