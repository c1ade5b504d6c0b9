"""A lot as CSV: a row for each piece, and one for each run of missing numbers."""

import heapq
from collections.abc import Iterator, Sequence
from decimal import Decimal

from sqlalchemy.orm import Session

from hub.documents.particulars import local_time
from hub.lots.listing import NEVER_CAME, graded_pieces, missing_runs
from hub.lots.lot import Lot
from hub.reports.defect_list import Cell, as_csv
from hub.reports.text import sentence
from hub.store.tables.pieces import PieceRow

_COMMON = ("piece", "count", "verdict", "reason", "time", "line_verdict", "rejected", "reviewed")
_OF_A_HIDE = ("grade", "cuttable_percent", "flawed_percent", "leather_mm2")
_OF_A_LABEL = ("label", "score")


def lot_csv(session: Session, lot: Lot) -> str:
    """Its last row gives the lot's state, so that a list of good pieces cannot pass for the whole lot."""
    is_leather, classes = lot.material == "leather", sorted(lot.tally.classes)
    more = (*_OF_A_HIDE, *(f"{name} mm2" for name in classes)) if is_leather else _OF_A_LABEL
    pieces = session.scalars(graded_pieces(lot).order_by(PieceRow.number).execution_options(yield_per=500))
    held = (
        (row.number, [*_common(row), *(_hide(row, classes) if is_leather else _label(row))]) for row in pieces
    )
    missing: Iterator[tuple[int, list[Cell]]] = (
        (first, [first, last - first + 1, "uninspected", NEVER_CAME])
        for first, last in missing_runs(session, lot)
    )
    rows = [cells for _, cells in heapq.merge(held, missing, key=lambda pair: pair[0])]
    counts = f"{lot.tally.good} good, {lot.tally.bad} bad, {lot.uninspected} uninspected"
    note = " ".join(map(sentence, [f"lot {lot.details.number}: {counts}", *lot.doubts]))
    header = [*_COMMON, *more]
    table: list[Sequence[Cell]] = [header, *rows, ["Total", lot.count, lot.state, note]]
    return as_csv([*cells, *[None] * (len(header) - len(cells))] for cells in table)


def _common(row: PieceRow) -> list[Cell]:
    rejected = None if row.piece.rejected is None else _yes_or_no(row.piece.rejected)
    time = local_time(row.written_at).isoformat()
    return [
        row.number,
        1,
        row.verdict,
        row.reason,
        time,
        row.piece.verdict,
        rejected,
        _yes_or_no(row.is_reviewed),
    ]


def _hide(row: PieceRow, classes: Sequence[str]) -> list[Cell]:
    if (grade := row.grade) is None:
        return []
    areas = (grade.by_class[name].mm2 if name in grade.by_class else 0 for name in classes)
    percents = (_rounded(grade.cuttable_percent, 2), _rounded(grade.flawed.percent, 3))
    return [grade.letter, *percents, *(_rounded(mm2 or 0, 1) for mm2 in (grade.leather.mm2, *areas))]


def _label(row: PieceRow) -> list[Cell]:
    label = row.piece.judgement.label
    return [row.label, _rounded(label.score, 4)] if label and row.label else []


def _rounded(value: float, places: int) -> Decimal:
    return Decimal(f"{value:.{places}f}")


def _yes_or_no(holds: bool) -> str:
    return "yes" if holds else "no"
