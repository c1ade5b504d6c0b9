"""Storing what nodes send: each record once, in any order, at a cost that does not grow with the roll."""

import logging
import time
from collections.abc import Iterable, Sequence

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from hub.store import marks
from hub.store.checks import refusal_of
from hub.store.tables.lines import NodeRow
from hub.store.tables.records import RecordRow, RunRow
from protocol.messages import Batch, Entry
from protocol.records import Segment
from protocol.roll.spans import Spans

log = logging.getLogger(__name__)

# An entry that claims to be older than this has a broken clock behind it, and is dated on arrival.
OLDEST_ENTRY_S = 365 * 86_400


def holdings(session: Session, node: NodeRow, streams: Iterable[str]) -> dict[str, list[tuple[int, int]]]:
    runs: dict[str, list[tuple[int, int]]] = {stream: [] for stream in streams}
    for run in session.scalars(select(RunRow).filter_by(node_id=node.id).order_by(RunRow.first)):
        if run.stream in runs:
            runs[run.stream].append((run.first, run.last))
    return runs


def store_batch(session: Session, node: NodeRow, batch: Batch) -> None:
    """Everything goes to the node's own line. A refused record is kept, and its cloth stays uninspected."""
    rows = []
    segments = []
    for entry in _claim_new(session, node, batch.stream, batch.entries):
        record = entry.record
        age_s = batch.sent_s - entry.written_s
        written_at = time.time() - (age_s if 0 <= age_s <= OLDEST_ENTRY_S else 0)
        refusal = refusal_of(record)
        row = {"sequence": entry.sequence, "written_at": written_at, "record": record, "refusal": refusal}
        if refusal:
            log.warning("Set aside record %d from %s: %s", entry.sequence, node.name, refusal)
        elif isinstance(record, Segment):
            row |= {"epoch": record.epoch, "from_um": record.from_um, "to_um": record.to_um}
            segments.append(record)
        else:
            marks.store_mark(session, node.line_id, record, written_at)
        rows.append(row)
    if rows:
        sender = {"node_id": node.id, "line_id": node.line_id, "stream": batch.stream}
        session.execute(insert(RecordRow), [row | sender for row in rows])
    if segments:
        first = min((segment.epoch, segment.from_um) for segment in segments)
        last = max((segment.epoch, segment.to_um) for segment in segments)
        marks.touch_rolls(session, node.line_id, first, last)


def _claim_new(session: Session, node: NodeRow, stream: str, entries: Sequence[Entry]) -> list[Entry]:
    """The entries that the hub does not hold yet. Their numbers are added to the stream's runs."""
    if not entries:
        return []
    sequences = [entry.sequence for entry in entries]
    nearby = select(RunRow).filter_by(node_id=node.id, stream=stream)
    nearby = nearby.where(RunRow.last >= min(sequences) - 1, RunRow.first <= max(sequences) + 1)
    runs = {run.first: run for run in session.scalars(nearby)}
    held = Spans((run.first, run.last + 1) for run in runs.values())

    new = []
    for entry in entries:
        if held.gaps(entry.sequence, entry.sequence + 1):
            held.add(entry.sequence, entry.sequence + 1)
            new.append(entry)

    for first, end in held:
        run = runs.pop(first, None) or RunRow(node_id=node.id, stream=stream, first=first)
        run.last = end - 1
        session.add(run)
    for swallowed in runs.values():
        session.delete(swallowed)
    return new
