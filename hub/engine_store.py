"""The engine files that the hub keeps, each named by its id."""

import time
from pathlib import Path
from typing import IO

from engines.bundle import Engine
from engines.pieces import material_of
from hub.changes import Who, record_change
from hub.names import LONGEST_NAME, checked_name
from hub.office import Office
from hub.recipes import find_engine
from hub.store.files import need_room
from hub.store.tables.files import EngineRow
from protocol.drafts import draft_in
from protocol.errors import InputError
from protocol.transfers import LARGEST_ENGINE_BYTES

_PIECE_BYTES = 1 << 20


def engine_path(office: Office, engine: EngineRow) -> Path:
    return path_of(office, engine.engine_id)


def path_of(office: Office, engine_id: str) -> Path:
    return office.settings.folder / "engines" / f"{engine_id}.engine"


def add_engine(office: Office, who: Who, content: IO[bytes], name: str) -> EngineRow:
    """Keeps it if it is a whole engine. The name is only ever shown. Adding one twice changes nothing."""
    name = checked_name(name[-LONGEST_NAME:], "an engine")
    folder = office.settings.folder / "engines"
    try:
        with draft_in(folder) as draft:
            while piece := content.read(_PIECE_BYTES):
                if draft.file.tell() + len(piece) > LARGEST_ENGINE_BYTES:
                    raise InputError(f"{name} is over the limit of {LARGEST_ENGINE_BYTES / 1e6:g} MB.")
                need_room(folder, len(piece), office.settings.keep_free_bytes)
                draft.file.write(piece)
            draft.file.flush()
            new = _described(draft.path, name)
            draft.keep_as(engine_path(office, new))
    except OSError as error:
        raise InputError(f"Cannot keep the engine {name}: {error.strerror}.") from error
    with office.database.writing() as session:
        if known := find_engine(session, new.engine_id):
            return known
        session.add(new)
        record_change(session, who, "added", f"engine {name}", new.engine_id)
        return new


def _described(path: Path, name: str) -> EngineRow:
    try:
        engine = Engine.load(path)
    except InputError as error:
        raise InputError(str(error).replace(str(path), name)) from error
    classifier = engine.manifest.classifier
    judge = engine.manifest.segmenter or classifier
    return EngineRow(
        engine_id=engine.id,
        name=name,
        size_bytes=path.stat().st_size,
        added_at=time.time(),
        material=material_of(engine.manifest),
        classes=judge.classes if judge else (),
        good_class=classifier.good_class if classifier else None,
    )
