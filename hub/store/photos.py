"""Photos on disk, each named by its SHA-256."""

import errno
import hashlib
import os
import re
import shutil
import threading
from pathlib import Path

import simplejpeg

from protocol.limits import MOST_PHOTO_BYTES, MOST_PHOTO_SIDE_PX

# Photos stop short of filling the disk, so that verdicts can still be stored.
LEFT_FOR_VERDICTS_BYTES = 200_000_000


class BadPhotoError(ValueError):
    """Sending it again would not help."""


class Photos:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def store(self, sha256: str, jpeg: bytes | memoryview) -> None:
        """On the disk when this returns. Several threads may store at once."""
        _check(sha256, jpeg)
        path = self.path(sha256)
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _sync(self._folder)
            _sync(self._folder.parent)
        if not path.exists():
            if shutil.disk_usage(self._folder).free < LEFT_FOR_VERDICTS_BYTES:
                raise OSError(errno.ENOSPC, "the hub's disk is nearly full")
            partial = path.with_suffix(f".{threading.get_native_id()}.partial")
            try:
                partial.write_bytes(jpeg)
                _sync(partial)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        _sync(path.parent)

    def read(self, sha256: str) -> bytes | None:
        try:
            return self.path(sha256).read_bytes() if re.fullmatch("[0-9a-f]{64}", sha256) else None
        except FileNotFoundError:
            return None

    def remove(self, sha256: str) -> None:
        self.path(sha256).unlink(missing_ok=True)

    def path(self, sha256: str) -> Path:
        return self._folder / sha256[:2] / f"{sha256}.jpg"


def _check(sha256: str, jpeg: bytes | memoryview) -> None:
    if len(jpeg) > MOST_PHOTO_BYTES:
        raise BadPhotoError(f"a photo is over {MOST_PHOTO_BYTES >> 20} MiB")
    if hashlib.sha256(jpeg).hexdigest() != sha256:
        raise BadPhotoError("a photo does not match its hash")
    try:
        rows_px, width_px, *_ = simplejpeg.decode_jpeg_header(bytes(jpeg))
    except (ValueError, IndexError, KeyError) as error:
        raise BadPhotoError("a photo is not a JPEG") from error
    if max(rows_px, width_px) > MOST_PHOTO_SIDE_PX:
        raise BadPhotoError(f"a photo is over {MOST_PHOTO_SIDE_PX} px on a side")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
