"""Whole frames from a line, for whatever needs them: `ask_for_frames`, await `is_whole`, then `discard`."""

import shutil
import time
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hub.lines import lead_node
from hub.office import Office
from hub.store.files import need_room
from hub.store.tables.articles import SampleRow
from hub.store.tables.lines import LineRow
from protocol.errors import InputError
from protocol.transfers import MOST_SAMPLE_BYTES, FramePiece, Sample


def ask_for_frames(session: Session, line: LineRow, pixels: int, *, clean_only: bool) -> SampleRow:
    """`clean_only` leaves out each frame that was uninspected, or in which the screener flagged anything."""
    node_id = lead_node(session, line).id
    sample = SampleRow(
        node_id=node_id, pixels=pixels, clean_only=clean_only, asked_at=time.time(), is_wanted=True
    )
    session.add(sample)
    session.flush()
    return sample


def is_whole(sample: SampleRow) -> bool:
    return sample.frames_had == sample.frames


def folder_of(office: Office, sample_id: int) -> Path:
    return office.settings.folder / "samples" / str(sample_id)


def discard(office: Office, sample_id: int) -> None:
    with office.database.writing() as session:
        session.execute(update(SampleRow).filter_by(id=sample_id).values(is_wanted=False))
    shutil.rmtree(folder_of(office, sample_id), ignore_errors=True)


def wanted_samples(session: Session) -> dict[int, Sample]:
    """The next of each node, by its id. Clean cloth may never come, so a request for that goes last."""
    last_first = SampleRow.clean_only.desc(), SampleRow.id.desc()
    wanted = session.scalars(select(SampleRow).filter_by(is_wanted=True).order_by(*last_first))
    return {row.node_id: Sample(row.id, row.pixels, row.clean_only) for row in wanted}


def take_piece(office: Office, piece: FramePiece) -> None:
    """The caller has checked that this sample is wanted of the sender."""
    end = piece.offset + len(piece.content)
    if end > piece.size_bytes or piece.size_bytes * piece.frames > MOST_SAMPLE_BYTES:
        raise InputError(f"a sample may hold at most {MOST_SAMPLE_BYTES >> 20} MiB")
    folder = folder_of(office, piece.sample_id)
    partial = folder / "frame.partial"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        need_room(folder, len(piece.content), office.settings.keep_free_bytes)
        with partial.open("ab" if piece.offset else "wb") as file:
            if file.tell() != piece.offset:
                raise InputError("a piece of the frame is missing")
            file.write(piece.content)
        if end < piece.size_bytes:
            return
        partial.replace(folder / f"{piece.frame + 1}.png")
    except OSError as error:
        raise InputError(f"the hub cannot keep a frame: {error.strerror}") from error
    with office.database.writing() as session:
        sample = session.get_one(SampleRow, piece.sample_id)
        sample.frames_had, sample.frames, sample.mm_per_px = piece.frame + 1, piece.frames, piece.mm_per_px
        sample.is_wanted &= not is_whole(sample)
