"""Reads the files that users give, up to a limit, with errors that name the cause."""

import io
from pathlib import Path

from protocol.errors import InputError

# Far more than anyone types.
MOST_TYPED_BYTES = 1_000_000


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size to ask for, so the reading is bounded as well.
            content = None if path.stat().st_size > most_bytes else file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if content is None or len(content) > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes / 1e6:g} MB.")
    return content


def read_text(path: Path, most_bytes: int = MOST_TYPED_BYTES) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, most_bytes)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
