"""Room on the hub's disk."""

import shutil
from pathlib import Path

from protocol.errors import InputError


def need_room(folder: Path, size_bytes: int, keep_free_bytes: int) -> None:
    """Retention makes room by removing photos, so nothing else may take the disk below what is kept free."""
    if shutil.disk_usage(folder).free - size_bytes < keep_free_bytes:
        kept = (
            f", besides the {keep_free_bytes / 1e9:g} GB that the hub keeps free" if keep_free_bytes else ""
        )
        raise InputError(f"There is not enough room on the disk of {folder}{kept}.")
