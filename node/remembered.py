"""What the hub last said, kept on disk so that work goes on while the hub is away."""

import logging
import os
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

log = logging.getLogger(__name__)

Said = TypeVar("Said", bound=msgspec.Struct)


class Remembered(Generic[Said]):
    """One thread sets it, and any may read `latest`."""

    def __init__(self, path: Path, at_first: Said) -> None:
        self._path = path
        try:
            self.latest = msgspec.json.decode(path.read_bytes(), type=type(at_first))
        except (OSError, msgspec.DecodeError):
            self.latest = at_first
        self._saved = self.latest

    def set(self, said: Said) -> None:
        """It takes effect even on a full disk. The hub repeats itself, so saving is tried again."""
        is_news, self.latest = said != self.latest, said
        if said == self._saved:
            return
        partial = self._path.with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                file.write(msgspec.json.encode(said))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path)
            self._saved = said
        except OSError as error:
            if is_news:
                log.error("Cannot save %s: %s", self._path, error.strerror)
