"""Restoring a backup. Nothing is touched until all of it has been read and found whole."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from sqlalchemy.exc import DatabaseError, OperationalError

from hub import locks
from hub.backup import archive, rows
from hub.backup.save import EVERY_FILE, KEYS, write_backup
from hub.backup.shut_out import Access, access_in, shut_out_again
from hub.changes import TERMINAL, record_change
from hub.office import make_folder
from hub.settings import HubSettings
from hub.store.database import Database, known_revisions
from hub.store.files import need_room
from protocol.errors import InputError
from protocol.progress import with_progress

log = logging.getLogger(__name__)


class Restored(NamedTuple):
    made_at: float
    # What was done again to keep out those who were shut out since. None if the hub had no record to go by.
    shut_out: list[str] | None


def restore(settings: HubSettings, path: Path, *, replace: bool = False) -> Restored:
    """A hub that runs is paused for the exchange, and then starts afresh."""
    make_folder(settings)
    with closing(Database(settings.database)) as database, database.explaining_errors():
        if not replace and _holds_data(database):
            raise InputError(
                f"The hub in {settings.folder} holds data. To put the backup in its place, add --replace."
            )
        try:
            with locks.restoring(settings.folder), _scratch(settings.folder / "restoring") as unpacked:
                about = _unpack(path, settings, unpacked)
                with locks.hub_paused(settings.folder):
                    access = _present_access(database)
                    _set_aside(database, settings)
                    shut_out = _put_in_place(database, settings.folder, unpacked, about, path, access)
        except OSError as error:
            raise InputError(f"Cannot restore into {settings.folder}: {error.strerror}.") from error
    return Restored(about.made_at, shut_out if access.changes else None)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def _unpack(path: Path, settings: HubSettings, unpacked: Path) -> archive.About:
    about = None
    for name, content in with_progress(archive.read_members(path), "Checking the backup's files"):
        about = about or _about(path, content)
        here = settings.folder / name
        # A photo that is still here needs no room for a second copy.
        if name.startswith("photos/") and here.exists() and here.read_bytes() == content:
            continue
        need_room(unpacked, len(content), settings.keep_free_bytes)
        (unpacked / name).parent.mkdir(parents=True, exist_ok=True)
        (unpacked / name).touch(mode=0o600)
        (unpacked / name).write_bytes(content)
    if about is None or not (unpacked / "hub.key").exists():
        raise InputError(f"{path} is not a rollsight backup: it has no key.")
    os.sync()
    return about


def _about(path: Path, content: bytes) -> archive.About:
    try:
        about = msgspec.json.decode(content, type=archive.About)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{path} is not a rollsight backup: it does not begin with {archive.ABOUT}."
        ) from error
    if about.format > archive.FORMAT or about.revision not in known_revisions():
        raise InputError(f"{path} was made by a newer rollsight. Upgrade this one.")
    return about


def _holds_data(database: Database) -> bool:
    try:
        with database.reading() as session:
            return rows.holds_data(session.connection())
    except DatabaseError as error:
        if _is_damage(database, error):
            return True
        raise


def _present_access(database: Database) -> Access:
    try:
        with database.reading() as session:
            return access_in(session)
    except DatabaseError as error:
        if _is_damage(database, error):
            return Access()
        raise


def _is_damage(database: Database, error: DatabaseError) -> bool:
    return database.is_sqlite and not isinstance(error, OperationalError)


def _set_aside(database: Database, settings: HubSettings) -> None:
    """So that restoring the wrong file can be undone. Photos and engines are only ever added to."""
    if not _holds_data(database):
        return
    aside = Path(tempfile.mkdtemp(prefix=time.strftime("before-restore-%Y%m%d-"), dir=settings.folder))
    try:
        write_backup(database, settings, aside / "backup.tar", KEYS)
    except DatabaseError as error:
        if not _is_damage(database, error):
            raise
        database.close()
        for path in settings.folder.glob(f"{settings.sqlite_file.name}*"):
            path.rename(aside / path.name)
        for path in settings.folder.glob("hub.key"):
            shutil.copy(path, aside)
        make_folder(settings)
    log.info("What the hub held until now is in %s", aside)


def _put_in_place(
    database: Database, folder: Path, unpacked: Path, about: archive.About, source: Path, access: Access
) -> list[str]:
    with database.writing() as session:
        try:
            rows.replace_all(session.connection(), about.revision, unpacked / "tables")
        except (msgspec.DecodeError, ValueError) as error:
            raise InputError(f"{source} holds a table that cannot be read: {error}.") from error
        record_change(session, TERMINAL, "restored", "the hub", f"from {source.name}")
        shut_out = shut_out_again(session, access)
        # After the rows, which may be refused, and before the commit, since the rows name these files.
        for pattern in reversed(EVERY_FILE):
            for path in with_progress(unpacked.glob(pattern), "Putting files in place"):
                place = folder / path.relative_to(unpacked)
                place.parent.mkdir(parents=True, exist_ok=True)
                path.replace(place)
        os.sync()
    return shut_out
