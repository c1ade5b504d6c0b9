"""Making a backup, whether or not the hub runs."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from hub.backup import archive, rows
from hub.settings import HubSettings
from hub.store.database import Database, revision_of
from hub.store.files import need_room
from protocol.drafts import draft_in
from protocol.errors import InputError
from protocol.progress import with_progress

KEYS = ("hub.key", "console.pem")
EVERY_FILE = (*KEYS, "engines/*", "pictures/*", "photos/*/*")


def back_up(settings: HubSettings, path: Path, *, replace: bool = False) -> tuple[Path, Counter[str]]:
    """Returns the file, and how many it holds of `photos` and of `engines`."""
    if not (settings.folder / "hub.key").exists():
        raise InputError(f"There is no hub in {settings.folder} to back up.")
    if path.is_dir():
        path /= time.strftime("rollsight-%Y%m%d-%H%M%S.tar")
    if path.exists() and not replace:
        raise InputError(f"{path} exists. Choose another name, or add --replace.")
    with closing(Database(settings.database)) as database, database.explaining_errors():
        return path, write_backup(database, settings, path, EVERY_FILE)


def write_backup(
    database: Database, settings: HubSettings, path: Path, files: tuple[str, ...]
) -> Counter[str]:
    counts: Counter[str] = Counter()
    try:
        on_the_hubs_disk = path.parent.stat().st_dev == settings.folder.stat().st_dev
        with draft_in(path.parent) as draft:
            writer = archive.Writer(draft.file)
            for name, content in with_progress(_members(database, settings.folder, files), "Saving files"):
                need_room(path.parent, len(content), settings.keep_free_bytes if on_the_hubs_disk else 0)
                writer.add(name, content)
                counts[name.partition("/")[0]] += 1
            writer.finish()
            draft.keep_as(path)
    except OSError as error:
        raise InputError(
            f"Cannot make the backup {path}: {error.strerror}: {error.filename or path}."
        ) from error
    return counts


def _members(database: Database, folder: Path, files: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    # The database comes first. A file is on the disk before a row says so, and so none is missed.
    with database.reading() as session:
        connection = session.connection()
        if (revision := revision_of(connection)) is None:
            raise InputError(f"The database {database.name} holds no hub to back up.")
        yield archive.ABOUT, msgspec.json.encode(archive.About(archive.FORMAT, revision, time.time()))
        yield from ((f"tables/{name}", piece) for name, piece in rows.dump(connection))
    for pattern in files:
        for path in folder.glob(pattern):
            name = path.relative_to(folder).as_posix()
            if archive.most_bytes_of(name):
                # Retention may have just removed it.
                with suppress(FileNotFoundError):
                    yield name, path.read_bytes()
