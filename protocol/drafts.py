"""Writing files that are whole or absent after a power cut, and that only their owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class Draft:
    """A file with no proper name yet."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.file = file
        self.path = path

    def keep_as(self, path: Path, *, replace: bool = True) -> None:
        """Without `replace`, it raises FileExistsError if there is such a file."""
        self.file.flush()
        os.fsync(self.file.fileno())
        (os.replace if replace else os.link)(self.path, path)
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
