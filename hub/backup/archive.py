"""The backup file: a plain tar that ends with a checksum of all that is in it.

It is not compressed, so it never unpacks to more than its own size.
"""

import hashlib
import io
import re
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec

from protocol.errors import InputError

FORMAT = 1
ABOUT = "backup.json"
_CHECKSUM = "checksum"
# All that a backup may hold, each with its most bytes. No such name can lead out of a folder.
_MEMBERS = {
    r"backup\.json|checksum|hub\.key|console\.pem": 100_000,
    r"tables/[a-z0-9_]{1,63}\.[0-9]{8}": 256_000_000,
    r"engines/[0-9a-f]{64}\.engine": 500_000_000,
    r"pictures/[0-9a-f]{64}": 100_000_000,
    r"photos/[0-9a-f]{2}/[0-9a-f]{64}\.jpg": 100_000_000,
}


class About(msgspec.Struct, frozen=True):
    format: int
    # Of the database's schema.
    revision: str
    made_at: float


def most_bytes_of(name: str) -> int | None:
    """None if a backup holds nothing of that name."""
    return next((most for pattern, most in _MEMBERS.items() if re.fullmatch(pattern, name)), None)


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._tar = tarfile.TarFile(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT)
        self._checksum = hashlib.sha256()

    def add(self, name: str, content: bytes) -> None:
        if len(content) > (most_bytes_of(name) or 0):
            raise InputError(f"{name} is too large for a backup.")
        member = tarfile.TarInfo(name)
        # Whoever unpacks it by hand gets private files too.
        member.size, member.mode, member.mtime = len(content), 0o600, int(time.time())
        self._tar.addfile(member, io.BytesIO(content))
        self._checksum.update(_summary(name, content))
        _forget_members(self._tar)

    def finish(self) -> None:
        self.add(_CHECKSUM, self._checksum.hexdigest().encode())
        self._tar.close()


def read_members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Only when the last has been given is the backup known to be whole."""
    checksum = hashlib.sha256()
    try:
        with tarfile.TarFile(path) as tar:
            while member := tar.next():
                most_bytes = most_bytes_of(member.name)
                if most_bytes is None or member.type != tarfile.REGTYPE or member.issparse():
                    raise InputError(f"{path} is not a rollsight backup: it holds {member.name[:100]!r}.")
                if not 0 <= member.size <= most_bytes:
                    raise InputError(f"{member.name} in {path} is over its limit of {most_bytes / 1e6:g} MB.")
                file = tar.extractfile(member)
                assert file is not None
                content = file.read()
                if member.name == _CHECKSUM:
                    if content != checksum.hexdigest().encode():
                        raise InputError(f"{path} is damaged: it does not match its checksum.")
                    return
                checksum.update(_summary(member.name, content))
                _forget_members(tar)
                yield member.name, content
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (tarfile.TarError, ValueError, OverflowError, MemoryError, RecursionError):
        pass
    raise InputError(f"{path} is cut off, or is not a rollsight backup.")


def _summary(name: str, content: bytes) -> bytes:
    return name.encode() + hashlib.sha256(content).digest()


def _forget_members(tar: tarfile.TarFile) -> None:
    # tarfile keeps a note of each, and there may be millions of photos.
    tar.members.clear()  # type: ignore[attr-defined]
