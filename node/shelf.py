"""A folder of engine files, found by id whatever they are called."""

import logging
from functools import lru_cache
from pathlib import Path

from engines.bundle import Engine
from engines.references import prove
from protocol.errors import InputError

log = logging.getLogger(__name__)


def proven_engine(folder: Path, engine_id: str) -> Engine:
    """The engine, once this device has got the same answers on its reference images."""
    for path in sorted(folder.glob("*.engine")):
        if path.is_file() and _id_of(path, path.stat().st_mtime_ns) == engine_id:
            engine = Engine.load(path)
            prove(engine)
            return engine
    raise InputError(f"The engine {engine_id[:12]} is not in {folder}.")


@lru_cache(maxsize=1024)
def _id_of(path: Path, modified_ns: int) -> str | None:
    """The time is part of the cache's key, so that a replaced file is read again."""
    try:
        return Engine.load(path).id
    except InputError as error:
        log.warning("%s", error)
        return None
