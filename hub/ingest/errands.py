"""The hub's end of moving files: engines go out, and frames come in."""

from sqlalchemy.exc import OperationalError

from hub.engine_store import path_of
from hub.floor.samples import take_piece
from hub.ingest.directory import Member
from hub.office import Office
from protocol.errors import InputError
from protocol.transfers import PIECE_BYTES, EnginePiece, Fetch, FramePiece, PieceTaken


def engine_piece(office: Office, fetch: Fetch) -> EnginePiece:
    path = path_of(office, fetch.engine_id)
    try:
        with path.open("rb") as file:
            file.seek(fetch.offset)
            return EnginePiece(fetch.engine_id, fetch.offset, path.stat().st_size, file.read(PIECE_BYTES))
    except OSError:
        return EnginePiece(fetch.engine_id, fetch.offset, 0, b"")


def frame_piece_taken(office: Office, member: Member, piece: FramePiece) -> PieceTaken:
    if member.wanted.sample is None or member.wanted.sample.id != piece.sample_id:
        return PieceTaken("the hub does not want these frames")
    try:
        take_piece(office, piece)
    except InputError as error:
        return PieceTaken(str(error))
    except OperationalError:
        return PieceTaken("the hub cannot use its database")
    return PieceTaken()
