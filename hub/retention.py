"""Removes old photos. It removes no record, and no photo that someone has labelled."""

import logging
import shutil
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from hub.office import Office
from hub.store.reviews import labelled_photos
from hub.store.tables.files import KeptPhotoRow, RetentionRow

log = logging.getLogger(__name__)

DAY_S = 86_400
WARN_AT_SHARE_OF_QUOTA = 0.8
WARN_AT_TIMES_KEEP_FREE = 3
# Ingest waits while we write, so each transaction is short.
PHOTOS_PER_TRANSACTION = 200
# Of work on each of its two jobs. What is left waits for the next round.
LONGEST_WORK_S = 0.5


def retention_state(session: Session) -> RetentionRow:
    return session.get(RetentionRow, 1) or RetentionRow(id=1, running_s=0, photo_count=0, photo_bytes=0)


class Retention:
    """Finds photos by looking in their folders, so that its count heals after a crash or a restore."""

    def __init__(self, office: Office, now_s: Callable[[], float] = time.monotonic) -> None:
        self._office = office
        self._settings = office.settings
        self._now_s = now_s
        self._counted_to_s = now_s()
        self._shelves = deque(f"{number:02x}" for number in range(256))
        self._changed_ns_when_read: dict[str, int] = {}
        self._warned_of: str | None = None

    def run_round(self) -> None:
        # Removing comes first: on a full disk, nothing can be written until it has.
        self._remove_what_is_due()
        self._count_time()
        self._find_new_photos()
        self._warn()

    def _remove_what_is_due(self) -> None:
        until_s = time.monotonic() + LONGEST_WORK_S
        while self._remove_some() and time.monotonic() < until_s:
            # A writer that waits for SQLite only looks now and then, and needs a gap to get in.
            time.sleep(0.02)

    def _remove_some(self) -> bool:
        """Whether more may be due. Writers take turns, so no label comes between asking and removing."""
        with self._office.database.writing() as session:
            state = _state_to_change(session)
            oldest = (
                select(KeptPhotoRow).filter_by(is_labelled=False).order_by(KeptPhotoRow.found_at_running_s)
            )
            photos = session.scalars(oldest.limit(PHOTOS_PER_TRANSACTION)).all()
            labelled = labelled_photos(session, [photo.sha256 for photo in photos])
            short_bytes = self._settings.keep_free_bytes - self._free_bytes()
            most_bytes = min(self._settings.photo_quota_bytes, state.photo_bytes - short_bytes)
            found_since_s = state.running_s - self._settings.keep_photos_days * DAY_S
            for photo in photos:
                if state.photo_bytes <= most_bytes and photo.found_at_running_s >= found_since_s:
                    return False
                if photo.sha256 in labelled:
                    photo.is_labelled = True
                else:
                    self._office.photos.remove(photo.sha256)
                    session.delete(photo)
                    state.photo_count -= 1
                    state.photo_bytes -= photo.size_bytes
            return len(photos) == PHOTOS_PER_TRANSACTION

    def _count_time(self) -> None:
        now_s = self._now_s()
        with self._office.database.writing() as session:
            _state_to_change(session).running_s += now_s - self._counted_to_s
        self._counted_to_s = now_s

    def _find_new_photos(self) -> None:
        until_s = time.monotonic() + LONGEST_WORK_S
        for _ in range(len(self._shelves)):
            self._shelves.rotate()
            folder = self._settings.folder / "photos" / self._shelves[0]
            changed_ns = folder.stat().st_mtime_ns if folder.exists() else 0
            if changed_ns != self._changed_ns_when_read.get(folder.name):
                self._take_stock(folder)
                self._changed_ns_when_read[folder.name] = changed_ns
            if time.monotonic() > until_s:
                return

    def _take_stock(self, folder: Path) -> None:
        with self._office.database.reading() as session:
            listed = select(KeptPhotoRow.sha256, KeptPhotoRow.size_bytes).filter_by(shelf=folder.name)
            known = {row.sha256: row.size_bytes for row in session.execute(listed)}
        on_disk = {path.stem: path for path in folder.glob(f"{folder.name}{'[0-9a-f]' * 62}.jpg")}
        new = {}
        for sha256 in on_disk.keys() - known.keys():
            with suppress(FileNotFoundError):
                new[sha256] = on_disk[sha256].stat().st_size
        gone = known.keys() - on_disk.keys()
        if not new and not gone:
            return
        with self._office.database.writing() as session:
            state = _state_to_change(session)
            for sha256 in gone:
                session.execute(delete(KeptPhotoRow).filter_by(sha256=sha256))
            if new:
                found = {"shelf": folder.name, "found_at_running_s": state.running_s}
                rows = [{"sha256": sha256, "size_bytes": size, **found} for sha256, size in new.items()]
                session.execute(insert(KeptPhotoRow), rows)
            state.photo_count += len(new) - len(gone)
            state.photo_bytes += sum(new.values()) - sum(known[sha256] for sha256 in gone)

    def _warn(self) -> None:
        with self._office.database.writing() as session:
            state = _state_to_change(session)
            about, state.warning = self._warning(state.photo_bytes)
        if about and about != self._warned_of:
            log.warning("%s", state.warning)
        self._warned_of = about

    def _warning(self, photo_bytes: int) -> tuple[str, str] | tuple[None, None]:
        settings = self._settings
        if (free_bytes := self._free_bytes()) < WARN_AT_TIMES_KEEP_FREE * settings.keep_free_bytes:
            return "disk", (
                f"The hub's disk has {free_bytes / 1e9:.1f} GB free. Below {settings.keep_free_gb:g} GB the "
                "oldest photos are removed, and a full disk stores no results. Make room."
            )
        if (share := photo_bytes / settings.photo_quota_bytes) >= WARN_AT_SHARE_OF_QUOTA:
            return "quota", (
                f"Photos fill {share:.0%} of their quota of {settings.photo_quota_gb:g} GB. Past it the "
                "oldest unlabelled ones are removed, whatever their age. To keep more, raise photo_quota_gb."
            )
        return None, None

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._settings.folder).free


def _state_to_change(session: Session) -> RetentionRow:
    session.add(state := retention_state(session))
    return state
