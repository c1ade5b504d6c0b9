"""Fetches from the hub the engines that a node or a worker is asked to run and does not have."""

import logging
import re
import time
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event
from typing import IO

from engines.bundle import Engine
from node.errand import TICK_S, errand_to
from node.settings import Peer
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.transfers import LARGEST_ENGINE_BYTES, EnginePiece, Fetch

log = logging.getLogger(__name__)

# Past this, those fetched longest ago go.
MOST_KEPT_BYTES = 1_000_000_000
MOST_WAITING = 16
RETRY_AFTER_S = 5.0
BEING_FETCHED = "it is being fetched from the hub"


def is_engine_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{64}", text) is not None


class Fetcher:
    """A service. A file gets its name only once it is known to be the engine that was asked for."""

    def __init__(self, folder: Path, hub: Peer, keys: KeyPair) -> None:
        self.folder = folder
        self._hub = hub
        self._keys = keys
        self._waiting: SimpleQueue[str] = SimpleQueue()
        self._stopping = Event()
        # When each lately failed, and why.
        self._failures: dict[str, tuple[float, str]] = {}

    def want(self, engine_id: str) -> str:
        """Returns at once, with how the fetch stands."""
        if not is_engine_id(engine_id):
            return "that is no engine's id"
        failed_at_s, cause = self._failures.get(engine_id, (-RETRY_AFTER_S, BEING_FETCHED))
        if time.monotonic() - failed_at_s >= RETRY_AFTER_S and self._waiting.qsize() < MOST_WAITING:
            self._waiting.put(engine_id)
        return cause

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                engine_id = self._waiting.get(timeout=TICK_S)
            except Empty:
                continue
            try:
                self._fetch(engine_id)
                self._failures.pop(engine_id, None)
            except (InputError, OSError) as error:
                cause = f"it cannot be fetched: {str(error).rstrip('.')}"
                self._failures = dict(list(self._failures.items())[-MOST_WAITING:])
                self._failures[engine_id] = time.monotonic(), cause

    def stop(self) -> None:
        self._stopping.set()

    def _fetch(self, engine_id: str) -> None:
        path, partial = self.folder / f"{engine_id}.engine", self.folder / "fetching.partial"
        self.folder.mkdir(parents=True, exist_ok=True)
        if _is_engine(path, engine_id):
            return
        try:
            with partial.open("wb") as file:
                self._download(engine_id, file)
            if not _is_engine(partial, engine_id):
                raise InputError("the hub's file is damaged, or is another engine")
            self._make_room(partial.stat().st_size)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        log.info("Fetched the engine %s from the hub", engine_id[:12])

    def _download(self, engine_id: str, file: IO[bytes]) -> None:
        with errand_to(self._hub, self._keys, EnginePiece, self._stopping) as hub:
            while (piece := hub.ask(Fetch(engine_id, file.tell()))).content:
                if file.tell() + len(piece.content) > LARGEST_ENGINE_BYTES:
                    raise InputError(f"it is over {LARGEST_ENGINE_BYTES / 1e6:g} MB")
                file.write(piece.content)
        if not piece.size_bytes:
            raise InputError("the hub does not have it either")

    def _make_room(self, size_bytes: int) -> None:
        for path in sorted(self.folder.glob("*.engine"), key=lambda each: -each.stat().st_mtime):
            if (size_bytes := size_bytes + path.stat().st_size) > MOST_KEPT_BYTES:
                path.unlink()


def _is_engine(path: Path, engine_id: str) -> bool:
    try:
        return Engine.load(path).id == engine_id
    except InputError:
        return False
