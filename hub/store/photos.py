"""Photos on disk, each named by its SHA-256."""

import hashlib
import os
import re
from pathlib import Path


class Photos:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def store(self, sha256: str, jpeg: bytes | memoryview) -> None:
        """On the disk when this returns."""
        if hashlib.sha256(jpeg).hexdigest() != sha256:
            raise ValueError(f"the photo does not match its hash {sha256[:64]!r}")
        path = self._path(sha256)
        if path.exists():
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(jpeg)
        _sync(partial)
        partial.replace(path)
        _sync(path.parent)

    def read(self, sha256: str) -> bytes | None:
        if re.fullmatch("[0-9a-f]{64}", sha256) and self._path(sha256).exists():
            return self._path(sha256).read_bytes()
        return None

    def _path(self, sha256: str) -> Path:
        return self._folder / sha256[:2] / f"{sha256}.jpg"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
