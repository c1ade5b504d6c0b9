"""Storing a piece. It may come before its lot's start mark, so it is graded later."""

from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session

from hub.store.marks import touch_lot
from hub.store.tables.pieces import PieceRow
from protocol.records import Piece

_ONE = (PieceRow.roll_id == bindparam("lot"), PieceRow.number == bindparam("place"))
_HELD = select(PieceRow.piece).where(*_ONE)
_DISPUTE = update(PieceRow).where(*_ONE).values(is_disputed=True, verdict=None)
_ADD = insert(PieceRow)


def store_piece(session: Session, line_id: int, piece: Piece, written_at: float) -> bool:
    """False if its lot has another piece with its number. Neither can then be taken for good."""
    run = session.connection().execute
    lot_id = touch_lot(session, line_id, piece.roll_id)
    key = {"lot": lot_id, "place": piece.number}
    held = run(_HELD, key).scalar()
    if held is None:
        run(_ADD, {"roll_id": lot_id, "number": piece.number, "written_at": written_at, "piece": piece})
    elif held != piece:
        run(_DISPUTE, key)
    return held in (None, piece)
