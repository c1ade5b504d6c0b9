"""Writing files that are whole or absent after a power cut, and that only their owner can read."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from protocol.errors import InputError


class Draft:
    """A file with no proper name yet."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.file = file
        self.path = path

    def keep_as(self, path: Path) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())
        self.path.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def draft_in(folder: Path) -> Iterator[Draft]:
    """Unless it is kept, it is gone when the block ends."""
    descriptor, name = tempfile.mkstemp(prefix=".", suffix=".partial", dir=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield Draft(file, Path(name))
    finally:
        Path(name).unlink(missing_ok=True)


def need_room(folder: Path, size_bytes: int, keep_free_bytes: int) -> None:
    """Retention makes room by removing photos, so nothing else may take the disk below what is kept free."""
    if shutil.disk_usage(folder).free - size_bytes < keep_free_bytes:
        kept = (
            f", besides the {keep_free_bytes / 1e9:g} GB that the hub keeps free" if keep_free_bytes else ""
        )
        raise InputError(f"There is not enough room on the disk of {folder}{kept}.")
