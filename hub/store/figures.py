"""Keeps what lists and trends show in step with records and reviews. Ingest only marks a roll as stale."""

import logging
import time
from collections import Counter
from dataclasses import replace

from msgspec.structs import astuple
from sqlalchemy import delete, exists, insert, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.review.view import RollView, digest_of, view_of
from hub.store.database import Database
from hub.store.finding import find_aside
from hub.store.listeners import LISTENERS
from hub.store.rolls import STARTED_ROLLS, segments_of, shipment_holding
from hub.store.tables.rolls import ClassTotalRow, DefectRow, FindingsRow, RollRow
from protocol.geometry import UM_PER_MM
from protocol.roll.findings import Findings, find

log = logging.getLogger(__name__)

ROLLS_PER_ROUND = 20
# Databases limit the values in one statement.
IDS_PER_DELETE = 1_000

_DEFECT_COLUMNS = ("flaw_id", "flaw_class", "points", "along_um", "across_um", "length_um", "width_um")


def refresh_stale_figures(database: Database) -> None:
    """One round. New results have their own queue, so that regrading a year's rolls holds up no line."""
    stale = STARTED_ROLLS.with_only_columns(RollRow.id).where(RollRow.stale_since.is_not(None))
    is_read = exists().where(FindingsRow.roll_id == RollRow.id, FindingsRow.revision == RollRow.revision)
    new_results = stale.where(~is_read).order_by(RollRow.stale_since)
    # The latest change of rules comes first, since someone is waiting for it.
    new_rules = stale.where(is_read).order_by(RollRow.stale_since.desc())
    with database.reading() as session:
        roll_ids = [
            each
            for queue in (new_results, new_rules)
            for each in session.scalars(queue.limit(ROLLS_PER_ROUND))
        ]
    for roll_id in roll_ids:
        try:
            refresh_figures(database, roll_id)
        except OperationalError:
            raise
        except Exception:
            # It shows no grade while it is stale. It starts afresh, and behind the others.
            log.exception("Cannot grade the roll with id %d", roll_id)
            with database.writing() as session:
                session.execute(delete(FindingsRow).filter_by(roll_id=roll_id))
                session.get_one(RollRow, roll_id).stale_since = time.time()


def refresh_figures(database: Database, roll_id: int) -> None:
    """Reads the segments, which is the slow part, without holding up any writer."""
    with database.reading() as session:
        roll = session.get_one(RollRow, roll_id)
        revision = roll.revision
        findings = None if roll.kept and roll.kept.revision == revision else _findings(session, roll)
    with database.writing() as session:
        roll = session.get_one(RollRow, roll_id)
        kept = roll.kept = roll.kept or FindingsRow(revision=-1)
        if findings and kept.revision < revision:
            kept.revision, kept.digest, kept.findings = revision, digest_of(findings), findings
        store_figures(session, roll)
        # A record that came while we worked leaves the roll stale, at the back of the queue.
        roll.stale_since = None if kept.revision == roll.revision else time.time()


def store_figures(session: Session, roll: RollRow) -> RollView:
    """Call it in the transaction that changes a roll's reviews, details, profile or sign-off."""
    view = view_of(session, roll, may_lag=True)
    grade = view.grade
    roll.article = view.details.article
    roll.search_text = "\n".join(astuple(view.details)).casefold()
    roll.length_um, roll.uninspected_um = view.summary.length_um, view.summary.uninspected_um
    roll.area_mm2 = grade.area_um2 // UM_PER_MM**2
    roll.points, roll.verdict = grade.points, grade.verdict
    roll.defect_count = len(view.defects)
    roll.unreviewed_count = view.unreviewed_count
    roll.at_stake = bool(view.decisive)
    shipment = shipment_holding(session, roll.key)
    roll.shipment_grade = replace(view.under(shipment.profile).grade, awards=()) if shipment else None
    _store_defects(session, view)
    for listener in LISTENERS:
        listener(session, roll, view)
    return view


def _findings(session: Session, roll: RollRow) -> Findings:
    assert roll.started is not None
    try:
        return find_aside(roll.started, roll.ended, segments_of(session, roll))
    except OperationalError:
        raise
    except Exception:
        # One roll must neither stop the hub at every start, nor keep a grade that it had before.
        log.exception("Cannot read the results of roll %s, so it counts as uninspected", roll.number)
        return find(roll.started, roll.ended, ())


def _store_defects(session: Session, view: RollView) -> None:
    """Writes only what changed, which on a long roll is little."""
    wanted = {
        (flaw.id, flaw.flaw_class, award.points, *astuple(flaw.place))
        for flaw, award in zip(view.defects, view.grade.awards, strict=True)
    }
    columns = (getattr(DefectRow, name) for name in _DEFECT_COLUMNS)
    connection = session.connection()
    held = set(map(tuple, connection.execute(select(*columns).where(DefectRow.roll_id == view.id)).all()))
    if held == wanted:
        return
    gone = [flaw_id for flaw_id, *_ in held - wanted]
    for first in range(0, len(gone), IDS_PER_DELETE):
        some = DefectRow.flaw_id.in_(gone[first : first + IDS_PER_DELETE])
        connection.execute(delete(DefectRow).where(DefectRow.roll_id == view.id, some))
    if new := [dict(zip(_DEFECT_COLUMNS, row, strict=True), roll_id=view.id) for row in wanted - held]:
        connection.execute(insert(DefectRow), new)

    counts, points = Counter[str](), Counter[str]()
    for flaw, award in zip(view.defects, view.grade.awards, strict=True):
        counts[flaw.flaw_class] += 1
        points[flaw.flaw_class] += award.points
    connection.execute(delete(ClassTotalRow).filter_by(roll_id=view.id))
    if totals := [{"flaw_class": name, "defects": counts[name], "points": points[name]} for name in counts]:
        connection.execute(insert(ClassTotalRow).values(roll_id=view.id), totals)
