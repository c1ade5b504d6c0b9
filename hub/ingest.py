"""Takes in what nodes send, and answers only once it is on the disk.

What is not answered is sent again, so any failure here is safe: log it, say nothing, and go on.
"""

import logging
import math
import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.lines import note_status
from hub.office import Office
from hub.store.records import holdings, store_batch
from hub.store.tables.lines import NodeRow
from protocol.messages import (
    Batch,
    Committed,
    FromHub,
    Hello,
    Holdings,
    Photo,
    PhotoStored,
    Status,
    ToHub,
    Wanted,
)
from protocol.sockets import Listener, Received

log = logging.getLogger(__name__)

# Messages that came during one commit share the next, so the busier the hub, the fewer syncs each costs.
MOST_MESSAGES_PER_COMMIT = 100
# How soon a new or replaced key takes effect.
KEYS_KEPT_S = 1.0


class Ingest:
    def __init__(self, office: Office, address: str, keys_kept_s: float = KEYS_KEPT_S) -> None:
        self._office = office
        self._keys_kept_s = keys_kept_s
        self._name_by_key: dict[str, str] = {}
        self._keys_read_at_s = -math.inf
        self._listener = Listener[ToHub].bind(address, ToHub, office.keys, self._name_of)
        self.address = self._listener.address

    def step(self, timeout_s: float) -> None:
        """Waits for a message, then commits and answers it with all that are queued behind it."""
        group: list[Received[ToHub]] = []
        for count in range(MOST_MESSAGES_PER_COMMIT):
            received = self._listener.receive(0 if count else timeout_s)
            if received is None:
                break
            if isinstance(received.message, Photo):
                self._store_photo(received, received.message.sha256)
            else:
                group.append(received)
        if group:
            self._commit(group)

    def close(self) -> None:
        self._listener.close()

    def _commit(self, group: Sequence[Received[ToHub]]) -> None:
        try:
            with self._office.database.writing() as session:
                senders = select(NodeRow).where(NodeRow.name.in_({received.sender for received in group}))
                nodes = {node.name: node for node in session.scalars(senders)}
                answers = [_answer(session, nodes[each.sender], each.message) for each in group]
        except OperationalError as error:
            log.error("Cannot write to the database, so nodes keep their records for now: %s", error.orig)
        except Exception:
            if len(group) == 1:
                log.exception("Dropped a message from %s that could not be stored", group[0].sender)
                return
            # One of them is at fault. Alone, the others will go through.
            for received in group:
                self._commit([received])
        else:
            for received, answer in zip(group, answers, strict=True):
                self._listener.reply(received, answer)

    def _store_photo(self, received: Received[ToHub], sha256: str) -> None:
        try:
            self._office.photos.store(sha256, received.payload)
        except (OSError, ValueError) as error:
            log.error("Cannot store a photo from %s: %s", received.sender, error)
        else:
            self._listener.reply(received, PhotoStored(sha256))

    def _name_of(self, public_key: str) -> str | None:
        if time.monotonic() - self._keys_read_at_s > self._keys_kept_s:
            with self._office.database.reading() as session:
                self._name_by_key = {node.public_key: node.name for node in session.scalars(select(NodeRow))}
            self._keys_read_at_s = time.monotonic()
        return self._name_by_key.get(public_key)


def _answer(session: Session, node: NodeRow, message: ToHub) -> FromHub:
    if isinstance(message, Hello):
        return Holdings(holdings(session, node, message.streams))
    if isinstance(message, Batch):
        store_batch(session, node, message)
        return Committed(message.stream, tuple(entry.sequence for entry in message.entries))
    assert isinstance(message, Status)
    note_status(node, message)
    return Wanted(node.line.wanted.recipe if node.line.wanted else None)
