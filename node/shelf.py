"""A folder of engine files, found by id whatever they are called, and run on one device."""

import logging
import time
from functools import lru_cache
from pathlib import Path
from threading import Lock

from engines.bundle import Engine
from engines.references import prove
from engines.runtimes.device import Device
from engines.vision.cascade import SecondStage
from node.fetching import Fetcher, is_engine_id
from protocol.errors import InputError

log = logging.getLogger(__name__)

MOST_LOADED_ENGINES = 8
RETRY_AFTER_S = 1.0


class Shelf:
    """Any thread may ask. One engine loads at a time, and meanwhile those that are loaded serve on."""

    def __init__(self, folder: Path, device: Device, fetcher: Fetcher | None = None) -> None:
        """The fetcher is asked for any engine that is missing, which is then there on a later try."""
        self._fetcher = fetcher
        self._folder = folder
        self._device = device
        self._loading = Lock()
        self._load = lru_cache(MOST_LOADED_ENGINES)(self._load_afresh)
        self._loaded = lru_cache(MOST_LOADED_ENGINES)(self._load_in_turn)
        # When each engine that lately failed to load did so, and why.
        self._failures: dict[str, tuple[float, str]] = {}

    def engine(self, engine_id: str) -> Engine:
        """The engine, once this device has got the same answers on its reference images."""
        return self._loaded(engine_id)[0]

    def second_stage(self, engine_id: str) -> SecondStage:
        return self._loaded(engine_id)[1]

    def _load_in_turn(self, engine_id: str) -> tuple[Engine, SecondStage]:
        with self._loading:
            since_s = time.monotonic() - RETRY_AFTER_S
            self._failures = {key: each for key, each in self._failures.items() if each[0] > since_s}
            if failure := self._failures.get(engine_id):
                raise InputError(failure[1])
            try:
                return self._load(engine_id)
            except InputError as error:
                self._failures[engine_id] = time.monotonic(), str(error)
                raise

    def _load_afresh(self, engine_id: str) -> tuple[Engine, SecondStage]:
        fetched = (
            [self._fetcher.folder / f"{engine_id}.engine"]
            if self._fetcher and is_engine_id(engine_id)
            else []
        )
        for path in (*fetched, *sorted(self._folder.glob("*.engine"))):
            # The id is checked again on what was loaded, since it is all that the hub's signature covers.
            if _id_at(path) == engine_id and (engine := Engine.load(path)).id == engine_id:
                engine = prove(engine.on(self._device))
                log.info("Loaded the engine %s on %s", engine_id[:12], engine.device.name)
                return engine, SecondStage(engine)
        fetch = f", and {self._fetcher.want(engine_id)}" if self._fetcher else ""
        raise InputError(f"The engine {engine_id[:12]} is not in {self._folder}{fetch}.")


def _id_at(path: Path) -> str | None:
    return _id_of(path, path.stat().st_mtime_ns) if path.is_file() else None


@lru_cache(maxsize=1024)
def _id_of(path: Path, modified_ns: int) -> str | None:
    """The time is part of the cache's key, so that a replaced file is read again."""
    try:
        return Engine.load(path).id
    except InputError as error:
        log.warning("%s", error)
        return None
