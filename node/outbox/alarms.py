"""What the outbox has to tell people, in plain words."""

import logging
import time

from node.outbox.file import OutboxFile
from node.outbox.unsynced import Unsynced

log = logging.getLogger(__name__)

WARN_AT_SHARE = 0.5
LOW_DISK_BYTES = 200_000_000
# Something that happened once stays in the status for a shift.
NOTICE_SHOWN_S = 8 * 3_600


class Alarms:
    REVIEW_EVERY_S = 2.0

    def __init__(self, quota_bytes: int) -> None:
        self._low_disk_bytes = min(quota_bytes, LOW_DISK_BYTES)
        self._disk_fault: str | None = None
        self._conditions: list[str] = []
        # By subject: the text, and since when.
        self._notices: dict[str, tuple[str, float]] = {}
        self._counts: dict[str, int] = {}

    def current(self) -> list[str]:
        oldest_s = time.monotonic() - NOTICE_SHOWN_S
        notices = [text for text, since_s in self._notices.copy().values() if since_s > oldest_s]
        return [*filter(None, [self._disk_fault]), *self._conditions, *notices]

    def set_disk_fault(self, cause: str | None) -> None:
        fault = cause and f"results are only in memory, because the outbox cannot be written: {cause}"
        if fault != self._disk_fault:
            log.warning("Outbox: %s", fault or "it can be written again")
        self._disk_fault = fault

    def notice(self, subject: str, text: str) -> None:
        if subject not in self._notices:
            log.warning("Outbox: %s", text)
        self._notices[subject] = text, time.monotonic()

    def review(self, file: OutboxFile, unsynced: Unsynced) -> None:
        conditions = []
        share = sum(stream.unsettled_bytes for stream in file.streams.values()) / max(
            file.capacity_bytes(), 1
        )
        if share >= WARN_AT_SHARE:
            conditions.append(
                f"results that the hub does not have yet fill {min(share, 1):.0%} of the outbox"
            )
        if (free_bytes := file.free_bytes()) < self._low_disk_bytes:
            conditions.append(f"its disk has only {free_bytes // 1_000_000} MB free")
        if len(conditions) > len(self._conditions):
            log.warning("Outbox: %s", "; ".join(conditions))
        self._conditions = conditions
        dropped = file.dropped_photos + unsynced.dropped_photos
        self._on_rise("photos", dropped, f"photos were dropped to keep room for verdicts ({dropped} so far)")
        self._on_rise("damage", file.damage_found, "the outbox was found damaged: check the node's card")

    def _on_rise(self, subject: str, count: int, text: str) -> None:
        if count > self._counts.get(subject, 0):
            self._counts[subject] = count
            self.notice(subject, text)
