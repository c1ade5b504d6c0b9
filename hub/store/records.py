"""Storing what nodes send: each record once, in any order, at a cost that does not grow with the roll."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Raw
from msgspec.structs import replace
from sqlalchemy import bindparam, delete, func, insert, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.store import marks
from hub.store.checks import RefusedError, checked_record, stand_in_for
from hub.store.pieces import store_piece
from hub.store.runs import Runs
from hub.store.tables.lines import NodeRow
from hub.store.tables.records import OdometerRow, RecordRow, SetAsideRow
from protocol.limits import EPOCH_BITS
from protocol.messages import Batch, Photo
from protocol.records import Piece, Record, Segment

log = logging.getLogger(__name__)

# An entry that claims to be older than this has a broken clock behind it, and is dated on arrival.
OLDEST_ENTRY_S = 365 * 86_400

_FIRST_EPOCHS = select(
    OdometerRow.line_id, OdometerRow.node_id, OdometerRow.odometer, OdometerRow.first_epoch
).where(OdometerRow.odometer.in_(bindparam("odometers", expanding=True)))
_COUNT_ODOMETERS = select(func.count()).where(OdometerRow.line_id == bindparam("line"))
_ADD_ODOMETER = insert(OdometerRow)
_ADD_RECORD = insert(RecordRow)


def store_batch(session: Session, node: NodeRow, batch: Batch) -> None:
    intake = Intake(session, [batch])
    intake.add_batch(node, batch)
    intake.finish()


class Intake:
    """What many nodes sent, in a few statements for all. Everything goes to its sender's own line."""

    def __init__(
        self, session: Session, coming: Sequence[Batch | Photo], *, one_by_one: bool = False
    ) -> None:
        """`one_by_one` is slow, and sets aside any record that the database will not take."""
        self._session = session
        self._one_by_one = one_by_one
        self._runs = Runs(session, {message.stream for message in coming})
        odometers = {message.odometer for message in coming if isinstance(message, Batch)}
        known = session.connection().execute(_FIRST_EPOCHS, {"odometers": list(odometers)})
        self._first_epochs = {
            (line_id, node_id, odometer): first for line_id, node_id, odometer, first in known
        }
        self._rows: list[dict[str, object]] = []
        self._changed: list[marks.Reach] = []

    def add_photo(self, node: NodeRow, photo: Photo) -> None:
        self._runs.claim(node.id, photo.stream, photo.sequence)

    def add_batch(self, node: NodeRow, batch: Batch) -> dict[int, str]:
        """Returns why, by sequence number, for each record that is set aside."""
        refusals = {}
        now_unix_s = time.time()
        for entry in batch.entries:
            if not self._runs.claim(node.id, batch.stream, entry.sequence):
                continue
            age_s = batch.sent_s - entry.written_s
            written_at = now_unix_s - (age_s if 0 <= age_s <= OLDEST_ENTRY_S else 0)
            row = {
                "node_id": node.id,
                "stream": batch.stream,
                "sequence": entry.sequence,
                "written_at": written_at,
            }
            first_epoch = self._first_epoch(node, batch.odometer)
            add = self._add_alone if self._one_by_one else self._add
            try:
                add(node.line_id, row, _moved(checked_record(entry.record), first_epoch), written_at)
            except RefusedError as refusal:
                refusals[entry.sequence] = str(refusal)
                aside = {"line_id": node.line_id, "first_epoch": first_epoch, "content": bytes(entry.record)}
                self._session.execute(insert(SetAsideRow), {**row, **aside, "reason": str(refusal)})
                if stand_in := stand_in_for(entry.record, f"the hub set its result aside: {refusal}"):
                    with suppress(RefusedError):
                        add(node.line_id, row, _moved(stand_in, first_epoch), written_at)
        if refusals:
            log.warning("Set aside %d records from %s: %s", len(refusals), node.name, min(refusals.values()))
        return refusals

    def take_back(self, aside: SetAsideRow) -> bool:
        """Stores it in place of its stand-in, if it can be used now."""
        key = {"node_id": aside.node_id, "stream": aside.stream, "sequence": aside.sequence}
        try:
            record = _moved(checked_record(Raw(aside.content)), aside.first_epoch)
            with self._session.begin_nested():
                self._session.execute(delete(RecordRow).filter_by(**key))
                self._add_alone(
                    aside.line_id, {**key, "written_at": aside.written_at}, record, aside.written_at
                )
        except RefusedError:
            return False
        self._session.delete(aside)
        return True

    def finish(self) -> None:
        self._flush()
        self._runs.save()

    def _add(self, line_id: int, row: Mapping[str, object], record: Record, written_at: float) -> None:
        place: dict[str, int | None] = {"epoch": None, "from_um": None, "to_um": None}
        if isinstance(record, Segment):
            place = {"epoch": record.epoch, "from_um": record.from_um, "to_um": record.to_um}
            reach = marks.Reach(line_id, record.epoch, record.from_um, record.to_um)
            if self._changed and (last := self._changed[-1]).leads_to(reach):
                self._changed[-1] = last._replace(to_um=reach.to_um)
            else:
                self._changed.append(reach)
        elif isinstance(record, Piece):
            if store_piece(self._session, line_id, record, written_at):
                return
        else:
            marks.store_mark(self._session, line_id, record, written_at)
        self._rows.append({**row, **place, "line_id": line_id, "record": record})

    def _add_alone(self, line_id: int, row: Mapping[str, object], record: Record, written_at: float) -> None:
        try:
            with self._session.begin_nested():
                self._add(line_id, row, record, written_at)
                self._flush()
        except OperationalError:
            raise
        except Exception as error:
            self._rows, self._changed = [], []
            raise RefusedError(f"the database would not take it ({type(error).__name__})") from error

    def _flush(self) -> None:
        if self._rows:
            self._session.connection().execute(_ADD_RECORD, self._rows)
        marks.touch_rolls(self._session, self._changed)
        self._rows, self._changed = [], []

    def _first_epoch(self, node: NodeRow, odometer: str) -> int:
        """Each odometer gets a block of epochs above the line's earlier ones, whatever its own clock said."""
        key = (node.line_id, node.id, odometer)
        if key not in self._first_epochs:
            run = self._session.connection().execute
            first_epoch = run(_COUNT_ODOMETERS, {"line": node.line_id}).scalar_one() << EPOCH_BITS
            whose = {"line_id": node.line_id, "node_id": node.id}
            run(_ADD_ODOMETER, {**whose, "odometer": odometer, "first_epoch": first_epoch})
            self._first_epochs[key] = first_epoch
        return self._first_epochs[key]


def _moved(record: Record, first_epoch: int) -> Record:
    return record if isinstance(record, Piece) else replace(record, epoch=first_epoch + record.epoch)
