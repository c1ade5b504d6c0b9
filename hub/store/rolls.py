"""Reading rolls: a page of their figures, or one in full."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, select, tuple_, update
from sqlalchemy.orm import Session

from hub.store.tables.grading import ShipmentRow, ShippedRollRow
from hub.store.tables.records import RecordRow
from hub.store.tables.rolls import RollKey, RollRow
from protocol.limits import LONGEST_SEGMENT_UM
from protocol.records import Segment
from protocol.roll.summary import RollSummary, summarise

# A roll exists for its readers once its start mark has come.
ROLLS_AND_LOTS = select(RollRow).where(RollRow.started_at.is_not(None))
# Put so that no index serves it: nearly every row may be cloth, and another index is always the better one.
IS_CLOTH = RollRow.is_lot.is_not(True)
STARTED_ROLLS = ROLLS_AND_LOTS.where(IS_CLOTH)
STARTED_LOTS = ROLLS_AND_LOTS.filter_by(is_lot=True)


def find_roll(session: Session, roll_id: int) -> RollRow | None:
    return session.scalar(STARTED_ROLLS.filter_by(id=roll_id))


def newest_rolls(session: Session, most: int | None = None) -> Sequence[RollRow]:
    return session.scalars(
        STARTED_ROLLS.order_by(RollRow.started_at.desc(), RollRow.id.desc()).limit(most)
    ).all()


def inspections_of(session: Session, key: RollKey) -> list[RollRow]:
    """Oldest first."""
    numbered = STARTED_ROLLS.filter_by(number=key.number).order_by(RollRow.started_at, RollRow.id)
    return [roll for roll in session.scalars(numbered) if roll.key == key]


def shipment_holding(session: Session, key: RollKey) -> ShipmentRow | None:
    return session.scalar(select(ShipmentRow).join(ShippedRollRow).filter_by(**key._asdict()))


def mark_stale(session: Session, *which: ColumnElement[bool]) -> None:
    """Has the figures job grade these rolls again."""
    change = update(RollRow).where(*which, RollRow.stale_since.is_(None)).values(stale_since=time.time())
    session.execute(change, execution_options={"synchronize_session": False})


def summary_of(session: Session, roll: RollRow) -> RollSummary:
    """The machine's own, derived afresh. People should see `hub.review.view.view_of` instead."""
    assert roll.started is not None
    return summarise(roll.started, roll.ended, segments_of(session, roll))


def segments_of(session: Session, roll: RollRow, last: int | None = None) -> list[Segment]:
    """In the order that they were made, with a few from either side of the roll. Or its `last`, backwards."""
    started = roll.started
    assert started is not None
    begins = tuple_(RecordRow.epoch, RecordRow.from_um)
    order = (RecordRow.epoch.desc(), RecordRow.from_um.desc()) if last else (RecordRow.sequence, RecordRow.id)
    records = session.scalars(
        select(RecordRow.record)
        .where(
            RecordRow.line_id == roll.line_id,
            # The first bound lets the index start near the roll; the second is the exact one.
            begins >= (started.epoch, started.at_um - LONGEST_SEGMENT_UM),
            tuple_(RecordRow.epoch, RecordRow.to_um) >= (started.epoch, started.at_um),
            begins < (roll.until_epoch, roll.until_um),
        )
        .order_by(*order)
        .limit(last)
    )
    return [record for record in records if isinstance(record, Segment)]
